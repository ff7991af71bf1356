// Where an HTTP server listens and whom it lets in: the token, and the Host and Origin that a request may have.

import { randomBytes, timingSafeEqual } from "node:crypto";
import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { sha256 } from "../../platform/sha256.ts";
import { say } from "../../terminal/print.ts";
import { claimStdout } from "../../tool-sdk/stdio.ts";

export interface HttpOptions {
  http?: boolean;
  port?: number;
  host?: string;
  tokenFile?: string;
  allowHost?: string[];
  allowOrigin?: string[];
  json?: boolean;
}

export interface Access {
  host: string;
  port: number;
  token: string;
  /** Why a request with these headers may have come from a stranger's web page, if it may. */
  objection(host: string | undefined, origin: string | undefined): string | undefined;
  admits(authorization: string | undefined): boolean;
  /** Tells the operator where the server is and, if it was made here, the token. */
  announce(url: URL): void;
}

const SHORTEST_TOKEN = 16;

const hashOf = (text: string) => Buffer.from(sha256(text));
const unbracketed = (host: string) => host.replace(/^\[(.*)\]$/, "$1");
const hostnameOf = (host: string) => URL.parse(`http://${host}`)?.hostname;

export function accessOf(options: HttpOptions): Access {
  const host = unbracketed(options.host?.trim() ?? "127.0.0.1");
  // Node would take an empty address to mean every network.
  if (!host) throw new ToolhelmError("usage", "--host is empty. Give an address, such as 127.0.0.1.");
  const given = givenToken(options.tokenFile);
  const token = given ?? randomBytes(32).toString("base64url");
  const names = new Set(["localhost", host.toLowerCase(), ...(options.allowHost ?? []).map(allowedName)]);
  const origins = new Set(options.allowOrigin?.map(allowedOrigin));
  return {
    host,
    port: options.port ?? 8808,
    token,
    objection(hostHeader = "", origin) {
      // A page that rebinds its DNS name to this machine still sends that name, never a bare address.
      const name = hostnameOf(hostHeader) ?? "";
      if (!isIP(unbracketed(name)) && !names.has(name))
        return "This server does not go by that Host. Its operator can add it with --allow-host.";
      if (origin !== undefined && !origins.has(origin) && origin !== `http://${hostHeader}`)
        return "Pages of that Origin may not call this server. Its operator can add it with --allow-origin.";
      return undefined;
    },
    // Hashes have one length, so the time taken tells nothing of the token.
    admits: (header = "") =>
      timingSafeEqual(hashOf(/^Bearer +(\S+)$/i.exec(header)?.[1] ?? ""), hashOf(token)),
    announce(url) {
      if (!/^(127\.|\[::1\]$)/.test(url.hostname))
        say(
          "! Other machines can reach this address, and HTTP is not encrypted. Put TLS in front.",
          "yellow",
        );
      say(`Serving MCP at ${url}`);
      // Whatever a module prints goes to stderr, so that stdout holds this line alone.
      if (options.json) claimStdout().write(`${JSON.stringify({ url, token: given ? undefined : token })}\n`);
      else if (!given) {
        say(`Callers must send this header:\n  Authorization: Bearer ${token}`);
        say("The token lasts until this server stops. Set TOOLHELM_SERVE_TOKEN to keep one.", "dim");
      }
    },
  };
}

function givenToken(file: string | undefined): string | undefined {
  const token = (file === undefined ? process.env.TOOLHELM_SERVE_TOKEN : readToken(file))?.trim();
  if (token === undefined || (token.length >= SHORTEST_TOKEN && /^[!-~]+$/.test(token))) return token;
  throw new ToolhelmError(
    "usage",
    `${file ?? "TOOLHELM_SERVE_TOKEN"} must hold a token alone: ${SHORTEST_TOKEN} or more ASCII characters, with no spaces. \`openssl rand -hex 32\` makes one.`,
  );
}

function readToken(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    throw new ToolhelmError("usage", `Cannot read the token file (${messageOf(error)}). Check --token-file.`);
  }
}

function allowedName(text: string): string {
  const name = /[/*]/.test(text) ? undefined : hostnameOf(text);
  if (name) return name;
  throw new ToolhelmError("usage", `--allow-host takes one name, such as agent.example.com, not "${text}".`);
}

function allowedOrigin(text: string): string {
  const url = text.includes("*") ? null : URL.parse(text);
  if (url?.host) return `${url.protocol}//${url.host}`;
  throw new ToolhelmError(
    "usage",
    `--allow-origin takes one origin, such as https://app.example.com, not "${text}".`,
  );
}
