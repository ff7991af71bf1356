// Loads Temporal's packages, which are optional, and says where to connect.
import { createRequire } from "node:module";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { resolveOptional } from "../../platform/optional.ts";
import type { CommonOptions } from "../shared/options.ts";
import { type Tls, tlsProblem, tlsSettings } from "./tls.ts";

export interface TemporalOptions extends CommonOptions {
  temporal?: string;
  queue: string;
  namespace: string;
}

const require = createRequire(import.meta.url);

export function clientSdk(): typeof import("@temporalio/client") {
  const install = "@temporalio/client pg";
  const main = resolveOptional("@temporalio/client", "--temporal", install);
  resolveOptional("pg", "--temporal", install);
  return require(main);
}

export type WorkerSdk = typeof import("@temporalio/worker") & {
  activity: typeof import("@temporalio/activity");
  version: string;
  /** Where its own packages are looked for. */
  modulePaths: string[];
};

export function workerSdk(): WorkerSdk {
  const install = "@temporalio/worker @temporalio/client pg";
  const main = resolveOptional("@temporalio/worker", "`toolhelm worker`", install);
  resolveOptional("pg", "`toolhelm worker`", install);
  // These must be the very copies that the worker's package uses.
  const beside = createRequire(main);
  return {
    ...require(main),
    activity: beside("@temporalio/activity"),
    version: beside("../package.json").version,
    modulePaths: beside.resolve.paths("@temporalio/workflow") ?? [],
  };
}

export async function connect<T>(
  { temporal: address = "" }: TemporalOptions,
  open: (target: { address: string; apiKey?: string; tls: Tls | false }) => Promise<T>,
): Promise<T> {
  if (/[/@\s]/.test(address))
    throw new ToolhelmError("usage", "--temporal takes a host and a port, as in localhost:7233.");
  const tls = tlsSettings();
  try {
    return await open({ address, tls, apiKey: process.env.TEMPORAL_API_KEY || undefined });
  } catch (error) {
    const problem = await tlsProblem(address, tls);
    if (problem) throw new ToolhelmError("servers", `Cannot use Temporal at ${address}. ${problem}`);
    throw unreachable(address, error, "Check --temporal, and that the server is up.");
  }
}

export function unreachable(address: string | undefined, error: unknown, fix: string): ToolhelmError {
  const words =
    messageOf(error) + (error instanceof Error && error.cause ? `: ${messageOf(error.cause)}` : "");
  // The worker's native core gives a dump of its error, with the message inside.
  const cause = /\bmessage: "([^"]+)"/.exec(words)?.[1] ?? words;
  return new ToolhelmError("servers", `Cannot use Temporal at ${address} (${cause}). ${fix}`);
}
