import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";

const pages = [
  "README.md",
  ...readdirSync("docs")
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const anchorsOf = (path) =>
  [...readFileSync(path, "utf8").matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test("every link in the docs leads somewhere, and the README lists every page", () => {
  const broken = pages.flatMap((page) =>
    [...readFileSync(page, "utf8").matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(
      ([link, file, anchor]) => {
        const target = file ? join(dirname(page), file) : page;
        return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor))
          ? []
          : `${page}: ${link}`;
      },
    ),
  );
  expect(broken).toEqual([]);
  expect(pages.slice(1).filter((page) => !readFileSync("README.md", "utf8").includes(`(${page})`))).toEqual(
    [],
  );
});

test("the sessions example runs", async () => {
  const api = await standIn([use("notes__remember", { text: "Likes plums" }), '{"saved":true}', "Plums."]);
  const [, code] = /```ts\n(.*?)```/s.exec(readFileSync("docs/sessions.md", "utf8"));
  const { dir, env } = project(undefined, { api, files: { "main.mjs": code } });
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(resolve("."), join(dir, "node_modules/toolhelm"));
  symlinkSync(resolve("node_modules/zod"), join(dir, "node_modules/zod"));
  const output = await promisify(execFile)(process.execPath, ["main.mjs"], { cwd: dir, env });
  expect(output).toEqual({ stdout: "true\nPlums.", stderr: "" });
});

test("the library's example runs, prints only its own output, and lets the process end", async () => {
  const api = await standIn([
    "Two files.",
    use("files__write", { path: "notes/index.md", content: "index" }),
    "Saved.",
    "This one.",
  ]);
  const [, code] = /```ts\n(.*?)```/s.exec(readFileSync("docs/library.md", "utf8"));
  const { dir, env, read } = project(undefined, { api, files: { "main.mjs": code } });
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(resolve("."), join(dir, "node_modules/toolhelm"));
  const output = await promisify(execFile)(process.execPath, ["main.mjs"], { cwd: dir, env });
  expect(output).toEqual({ stdout: "done Two files.\ndone Saved.\nThis one.", stderr: "" });
  expect(read("notes/index.md")).toBe("index");
});
