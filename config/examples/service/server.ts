// A support desk for many users. Chats and approvals are in the database, which any number of copies can share.
// The orders in shop.ts are in memory, so move those to a database too before you run a second copy.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { createAgent, postgresStore, ToolhelmError } from "toolhelm";

const { DATABASE_URL, USERS, PORT = "3000" } = process.env;
if (!DATABASE_URL || !USERS) throw new Error("Set DATABASE_URL, and USERS to name:token,name:token.");
const SHOWN = ["text", "discard", "reply", "end"];
const LONGEST_BODY = 100_000;

const hash = (text: string) => createHash("sha256").update(text).digest("hex");
// Your own sign-in goes here.
const users = new Map(
  USERS.split(",").map((entry) => {
    const [name = "", token = ""] = entry.split(":");
    return [hash(`Bearer ${token}`), name];
  }),
);

const agent = createAgent(
  {
    system: "You are a shop's support desk. Each message starts with the customer's name.",
    mcpServers: { shop: { module: "./shop.ts", trust: true, required: true } },
    limits: { maxCostUsd: 0.5 },
  },
  { dir: import.meta.dirname, store: postgresStore(DATABASE_URL) },
);

interface Body {
  message?: string;
  /** The id of a call that waits, and what the user chose for it. */
  call?: string;
  choice?: "once" | "always" | "deny";
}

async function bodyOf(request: IncomingMessage): Promise<Body> {
  let text = "";
  for await (const chunk of request.setEncoding("utf8")) {
    text += chunk;
    if (text.length > LONGEST_BODY) throw new SyntaxError("The request is too long.");
  }
  return Object(JSON.parse(text));
}

async function respond(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
  if (request.url === "/")
    return response
      .setHeader("content-type", "text/html")
      .end(readFileSync(`${import.meta.dirname}/page.html`));
  const user = users.get(hash(request.headers.authorization ?? ""));
  const chat = /^\/chats\/([\w-]{1,40})$/.exec(request.url ?? "")?.[1];
  if (!user || !chat) return response.writeHead(user ? 404 : 401).end();

  const { message, call, choice } = request.method === "POST" ? await bodyOf(request) : ({} as Body);
  const session = await agent.session({ id: `chat-${chat}`, user });
  try {
    if (request.method !== "POST") return response.end(JSON.stringify(await session.history()));
    const events = session.stream(message ? `${user}: ${message}` : undefined, {
      // The model names the customer, so the service makes sure that it is this one.
      beforeCall: ({ args }) => (args.customer === user ? undefined : { deny: "that is another customer" }),
      // Any other call that needs approval pauses the run again.
      approve: ({ id }) =>
        id !== call ? "later" : choice === "once" || choice === "always" ? choice : false,
    });
    response.setHeader("content-type", "application/x-ndjson");
    // Results and notices are for the service, and may hold what this user should not see.
    for await (const event of events)
      if (SHOWN.includes(event.type)) response.write(`${JSON.stringify(event)}\n`);
  } finally {
    // Before the response ends, so that the user's next request finds the run free.
    await session.close();
  }
  return response.end();
}

const server = createServer((request, response) =>
  respond(request, response).catch((error) => {
    const theirs = error instanceof SyntaxError || (error instanceof ToolhelmError && error.code === "usage");
    const busy = error instanceof ToolhelmError && error.code === "busy";
    if (!theirs && !busy) console.error(error);
    if (!response.headersSent) response.writeHead(theirs ? 400 : busy ? 409 : 500);
    response.end();
  }),
).listen(Number(PORT), "127.0.0.1", () =>
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
);

process.once("SIGTERM", () => agent.close().then(() => server.close().closeAllConnections()));
