// Entry point of `"builtin": "memory"`.
import { runAndExit } from "./main.ts";
import { serveStdio } from "./mcp-server.ts";

await runAndExit(async () => {
  const tools = await import("../../servers/memory/index.ts");
  await serveStdio("memory", tools, tools.instructions);
});
