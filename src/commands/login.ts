// The `login` and `logout` commands.
import { once } from "node:events";
import { createInterface } from "node:readline";
import { loadConfig } from "../config/load.ts";
import type { ServerConfig } from "../config/types.ts";
import { ToolhelmError } from "../core/errors.ts";
import { didYouMean } from "../core/text.ts";
import { type LoginOptions, redirectAdvice } from "../mcp/oauth/callback.ts";
import { login, logout } from "../mcp/oauth/login.ts";
import { openInBrowser } from "../terminal/browser.ts";
import { print, printJson, say } from "../terminal/print.ts";
import type { CommonOptions } from "./shared/options.ts";
import { recordsFor, withStore } from "./shared/store.ts";

export async function logIn(name: string, options: CommonOptions & { browser?: boolean }): Promise<number> {
  const server = httpServer(name, options);
  const how: LoginOptions = {
    signal: options.signal,
    openUrl(url) {
      say(`To log in to ${name}, open:\n\n${url}\n`);
      say(
        "If the browser is on another machine, it ends on a page that does not load. Paste that page's address here.",
      );
      if (server.oauth?.clientId && !server.oauth.redirectUri) say(redirectAdvice(url), "dim");
      if (options.browser) openInBrowser(String(url));
    },
    async pasted(signal) {
      const lines = createInterface({ input: process.stdin, terminal: false });
      try {
        const [line] = await once(lines, "line", { signal });
        return line as string;
      } finally {
        lines.close();
      }
    },
  };
  const warning = await withStore(options, ({ records }) => login(server, records, how));
  if (warning) say(`! ${warning}`, "yellow");
  if (options.json) printJson({ server: name, loggedIn: true, warning });
  else print(`Logged in to ${name}.`);
  return 0;
}

export async function logOut(name: string, options: CommonOptions): Promise<number> {
  const server = httpServer(name, options);
  const had = await withStore(options, (store) => logout(server, recordsFor(store, options)));
  if (options.json) printJson({ server: name, loggedIn: false });
  else print(had ? `Logged out of ${name}.` : `There was no login to ${name}.`);
  return 0;
}

function httpServer(name: string, options: CommonOptions): ServerConfig {
  const { servers } = loadConfig(options.config);
  const server = servers.find((one) => one.name === name);
  if (!server) {
    throw new ToolhelmError(
      "usage",
      `The config has no server "${name}".${didYouMean(
        name,
        servers.map((one) => one.name),
      )}`,
    );
  }
  if (server.launch.transport === "stdio") {
    throw new ToolhelmError(
      "usage",
      `"${name}" is a local program, and has no login. Give it credentials in its "env".`,
    );
  }
  return server;
}
