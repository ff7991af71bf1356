// Bundles every entry point into dist/, flat, so that each file finds the package root one level up.
import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { build } from "esbuild";
import { writeNotices } from "./notices.mjs";
import { apart, declarationsOnly, oneZod, required } from "./plugins.mjs";

const { peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
// These carry binaries, or are optional. minipass-fetch wants iconv-lite only for other charsets than UTF-8.
const external = [
  "esbuild",
  "@jitl/quickjs-wasmfile-release-sync",
  "iconv-lite",
  ...Object.keys(peerDependencies),
];
const common = {
  outdir: "dist",
  bundle: true,
  platform: "node",
  target: "node20.19",
  mainFields: ["module", "main"],
  minify: true,
  metafile: true,
  external,
  logLevel: "warning",
};
const esm = {
  format: "esm",
  banner: { js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);' },
};
const cjs = { format: "cjs", outExtension: { ".js": ".cjs" } };

// The command is one file, since each further one costs start-up time. A module in it runs when first imported.
const APART = {
  undici: "undici",
  "undici/lib/dispatcher/agent.js": "undici-agent",
  marked: "marked",
  "tough-cookie": "tough-cookie",
  "@clack/core": "prompts-core",
  "@clack/prompts": "prompts",
};
const plugins = [oneZod, apart(APART)];

rmSync("dist", { recursive: true, force: true });
const bundles = await Promise.all([
  // The library holds only toolhelm's own code, so that an update of a dependency reaches it.
  build({
    ...common,
    format: "esm",
    splitting: true,
    packages: "external",
    chunkNames: "library-[hash]",
    entryPoints: { library: "src/index.ts", "check-package": "src/platform/check-package.ts" },
  }),
  // The command is CommonJS, which spares it the start of Node's module loader.
  build({
    ...common,
    ...cjs,
    plugins,
    // Only `serve` uses it.
    external: [...external, "@modelcontextprotocol/sdk"],
    entryPoints: { cli: "src/cli.ts" },
    define: { "import.meta.url": "moduleUrl" },
    banner: { js: '"use strict"; const moduleUrl = require("node:url").pathToFileURL(__filename).href;' },
  }),
  build({ ...common, ...cjs, entryPoints: { help: "src/cli.ts" }, plugins: [declarationsOnly] }),
  build({ ...common, ...cjs, bundle: false, external: [], entryPoints: { bin: "src/bin.cts" } }),
  build({
    ...common,
    ...cjs,
    plugins,
    entryPoints: Object.entries(APART).map(([name, out]) => ({ in: name, out })),
  }),
  // These share chunks, so that a user's tools and the process that serves them have one copy of toolhelm/server.
  build({
    ...common,
    ...esm,
    splitting: true,
    plugins: [required(isBuiltin)],
    entryPoints: {
      server: "src/tool-sdk/index.ts",
      "module-host": "src/tool-sdk/module-host.ts",
      "builtin-files": "src/tool-sdk/builtin-files.ts",
      "builtin-memory": "src/tool-sdk/builtin-memory.ts",
      "code-runner": "src/host-tools/code/runner.ts",
    },
  }),
]);
// Temporal runs the workflow in a sandbox with nothing of Node, so it shares no chunk with the rest.
await build({
  entryPoints: { workflow: "src/commands/worker/workflow.ts" },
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
// esbuild leaves patterns and tagged templates unescaped, and one wide character doubles the text that V8 keeps.
const escaped = (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
writeFileSync("dist/cli.cjs", readFileSync("dist/cli.cjs", "utf8").replace(/[\u0080-\uffff]/g, escaped));
writeNotices(
  bundles.map(({ metafile }) => metafile),
  "dist/THIRD-PARTY-NOTICES.txt",
);
writeFileSync("dist/index.js", 'import "./check-package.js";\nexport * from "./library.js";\n');
chmodSync("dist/bin.cjs", 0o755);
if (!process.argv.includes("--no-types")) {
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.types.json"], {
    stdio: "inherit",
  });
}
