#!/usr/bin/env node
// The command's entry point. It is apart from the rest so that the compile cache is on before that loads.
import module from "node:module";

// Node 20 has no compile cache.
(module as { enableCompileCache?: () => void }).enableCompileCache?.();
const { main } = await import("./main.ts");
await main(process.argv.slice(2));
