import { join } from "node:path";
import { build } from "esbuild";
import { folder } from "../support/folder.ts";

/** Makes a program that plain Node can run from `contents`, which imports from the project's root. */
export async function bundle(contents) {
  const outdir = folder();
  await build({
    stdin: { contents, resolveDir: process.cwd() },
    outdir,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    banner: { js: 'import{createRequire as __cr}from"node:module";const require=__cr(import.meta.url);' },
  });
  return join(outdir, "stdin.mjs");
}
