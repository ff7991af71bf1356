#!/usr/bin/env node
// The command's entry point. It is apart from the bundle so that the compile cache is on before that loads.

// Node 20 has no compile cache.
require("node:module").enableCompileCache?.();
require("./cli.cjs").main(process.argv.slice(2));
