// Entry point of `"builtin": "files"`.
import { runAndExit } from "./main.ts";
import { serveStdio } from "./mcp-server.ts";

await runAndExit(async () => {
  const tools = await import("../../servers/files/index.ts");
  await serveStdio("files", tools, tools.instructions);
});
