// Entry point of `"module": FILE`, run as: node module-host.js FILE ...args
import { ToolhelmError } from "../core/errors.ts";
import { runAndExit } from "./main.ts";
import { serveModule } from "./serve-module.ts";

await runAndExit(() => {
  const [file, ...args] = process.argv.slice(2);
  if (!file) throw new ToolhelmError("usage", "Name the file of tools to serve.");
  return serveModule(file, args);
});
