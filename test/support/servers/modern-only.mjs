// A server on the official SDK that refuses every protocol before 2026-07-28.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";

const text = (words) => ({ content: [{ type: "text", text: words }] });

await new Promise((resolve) => setTimeout(resolve, Number(process.env.START_DELAY_MS ?? 0)));
serveStdio(
  () => {
    const server = new McpServer({ name: "modern-only", version: "1" });
    server.registerTool("add", { inputSchema: z.object({ a: z.number(), b: z.number() }) }, ({ a, b }) =>
      text(String(a + b)),
    );
    server.registerTool("unlock", {}, () => {
      server.registerTool("secret", {}, () => text("found"));
      return text("unlocked");
    });
    return server;
  },
  { legacy: "reject" },
);
