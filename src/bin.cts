#!/usr/bin/env node
// The command's entry point. It is apart from the bundles so that the compile cache is on before they load.

const modules = require("node:module");
// Node 20 has no compile cache.
modules.enableCompileCache?.();

// Left alone, V8 grows its young generation to 130 MB for a live heap of 20, and lets the old one reach four
// times what is in use. This waits until start-up is over, since a change of flags voids its code caches.
setTimeout(() => {
  modules.flushCompileCache?.();
  require("node:v8").setFlagsFromString("--semi-space-growth-factor=1 --heap-growing-percent=30");
}, 200).unref();

const args = process.argv.slice(2);
// help.cjs is the same program less the commands' work, which is most of what there is to read.
const wantsHelp =
  args.length <= 2 && args[0] !== "--" && /^(-h|--help|-V|--version)$/.test(args.at(-1) ?? "-h");
require(`./${wantsHelp ? "help" : "cli"}.cjs`).main(args);
