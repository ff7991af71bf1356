// Bundles every entry point into dist/, flat, so that each file finds the package root one level up.
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, rmSync } from "node:fs";
import { build } from "esbuild";

const entries = {
  bin: "src/cli/bin.ts",
  index: "src/index.ts",
  server: "src/server/index.ts",
  "module-host": "src/server/module-host.ts",
  "code-runner": "src/context/code-runner.ts",
  "builtin-files": "src/server/builtin-files.ts",
  "builtin-memory": "src/server/builtin-memory.ts",
};
const { peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: Object.fromEntries(Object.entries(entries).filter(([, file]) => existsSync(file))),
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  mainFields: ["module", "main"],
  minify: true,
  // These carry binaries, or are optional.
  external: ["esbuild", "@jitl/quickjs-wasmfile-release-sync", ...Object.keys(peerDependencies)],
  // Bundled CommonJS packages still call require() for Node's own modules.
  banner: { js: 'import{createRequire as __cr}from"node:module";const require=__cr(import.meta.url);' },
  logLevel: "warning",
});
// Temporal runs the workflow in a sandbox with nothing of Node, so it shares no chunk with the rest.
await build({
  entryPoints: { workflow: "src/temporal/workflow.ts" },
  outdir: "dist",
  bundle: true,
  format: "esm",
  external: ["@temporalio/workflow"],
  plugins: [
    {
      // core/text.ts imports this, and its unused table would cost every workflow 256 KB.
      name: "drop-unused-packages",
      setup: (bundler) =>
        bundler.onResolve({ filter: /^fastest-levenshtein$/ }, ({ path }) => ({
          path,
          external: true,
          sideEffects: false,
        })),
    },
  ],
  logLevel: "warning",
});
if (existsSync("dist/bin.js")) chmodSync("dist/bin.js", 0o755);
if (!process.argv.includes("--no-types") && existsSync("tsconfig.types.json")) {
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.types.json"], {
    stdio: "inherit",
  });
}
