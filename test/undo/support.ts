// Projects whose model makes given calls, and the whole state of a tree.
import * as fs from "node:fs";
import { join } from "node:path";
import { resultsOf, standIn, textOf, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";

export const FILES = { builtin: "files", args: ["."], trust: true };
export const ALLOW = ["--allow", "files.*", "--allow", "files.delete", "--allow", "memory.*"];

/** Every path's kind, mode and bytes. */
export function treeOf(dir, below = "") {
  const tree = {};
  for (const name of fs.readdirSync(join(dir, below)).sort()) {
    const path = join(below, name);
    const stats = fs.lstatSync(join(dir, path));
    const mode = (stats.mode & 0o7777).toString(8);
    if (stats.isSymbolicLink()) tree[path] = `link ${fs.readlinkSync(join(dir, path))}`;
    else if (stats.isFile()) tree[path] = `${mode} ${fs.readFileSync(join(dir, path), "latin1")}`;
    else Object.assign(tree, { [path]: `${mode} folder` }, stats.isDirectory() && treeOf(dir, path));
  }
  return tree;
}

export const callOf = ([tool, args]) => use(tool.includes("_") ? tool : `files__${tool}`, args);

/** The model makes one call a turn, each `[tool, args]`, or a function that first does something and gives one. */
export async function acting(calls, { files = {}, config = {}, env = {} } = {}) {
  const results = [];
  const api = await standIn((body, { turn }) => {
    if (turn > 0) results[turn - 1] = textOf(resultsOf(body)[0]);
    const next = calls[turn];
    return next ? callOf(typeof next === "function" ? next() : next) : "Done.";
  });
  const here = project({ mcpServers: { files: FILES }, ...config }, { api, files, env });
  const put = (path, text) => fs.writeFileSync(join(here.dir, path), text);
  return {
    ...here,
    api,
    results,
    put,
    tree: () => treeOf(here.dir),
    run: (...args) => here.cli("run", "Go", ...args),
  };
}
