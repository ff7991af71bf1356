#!/usr/bin/env node
// The command's entry point. It is apart from the bundles so that the compile cache is on before they load.

// Node 20 has no compile cache.
require("node:module").enableCompileCache?.();

const args = process.argv.slice(2);
// help.cjs is the same program less the commands' work, which is most of what there is to read.
const wantsHelp =
  args.length <= 2 && args[0] !== "--" && /^(-h|--help|-V|--version)$/.test(args.at(-1) ?? "-h");
require(`./${wantsHelp ? "help" : "cli"}.cjs`).main(args);
