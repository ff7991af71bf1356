import { readFileSync } from "node:fs";
import { onTestFinished } from "vitest";
import { openServer } from "../../src/mcp/server.ts";
import { fileRecords } from "../../src/store/records.ts";
import { scripted, scriptedHttp, serverConfig } from "../support/servers/index.ts";

export const logins = () => fileRecords(process.env.TOOLHELM_HOME);

/** Opens a server that is closed when the test ends. */
export function open(entry, options) {
  const server = openServer(serverConfig(entry), { logins: logins(), ...options });
  onTestFinished(() => server.close());
  return server;
}

export function overStdio(script, settings) {
  const fixture = scripted(script);
  return { ...fixture, server: open({ ...fixture.entry, ...settings }) };
}

export async function overHttp(script, settings) {
  const fixture = await scriptedHttp(script);
  return { ...fixture, server: open({ ...fixture.entry, ...settings }) };
}

export const names = (listing) => listing.tools.map((tool) => tool.name);

/** The text of a result. Any other outcome comes back whole, so that a failed assertion shows it. */
export const textOf = (outcome) => outcome.result?.content?.[0]?.text ?? outcome;

export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    // A process that has ended stays listed until something collects it.
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
