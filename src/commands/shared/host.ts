// Gives a command its agent, and stops the servers however the command ends.
import * as z from "zod";
import { loadConfig } from "../../config/load.ts";
import type { Config } from "../../config/types.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { Header } from "../../core/facts.ts";
import type { Catalog } from "../../mcp/catalog.ts";
import { abortable } from "../../platform/abort.ts";
import { Host, type HostOptions } from "../../runtime/agent.ts";
import type { Store } from "../../store/store.ts";
import { say } from "../../terminal/print.ts";
import type { CommonOptions } from "./options.ts";
import { recordsFor, withStore } from "./store.ts";

// Compiling parsers costs more than it saves here. The setting is global, so the library leaves it alone.
z.config({ jitless: true });

export const NO_SERVERS = 'The config has no servers. Add one under "mcpServers".';

export const onWarning = (text: string) => say(`! ${text}`, "yellow");

export async function withHost<T>(
  options: CommonOptions,
  work: (host: Host) => Promise<T>,
  { config = loadConfig(options.config), ...more }: HostOptions & { config?: Config } = {},
): Promise<T> {
  const use = async (store: Store) => {
    const host = new Host(config, {
      signal: options.signal,
      records: recordsFor(store, options),
      onWarning,
      ...more,
      store,
    });
    try {
      return await work(host);
    } finally {
      await host.close();
    }
  };
  return more.store ? use(more.store) : withStore(options, use);
}

export function catalogOf(host: Host, signal: AbortSignal): Promise<Catalog> {
  return abortable(host.parts.servers.catalog(), signal);
}

/** A stored run's own config, unless --config names another. */
export function configOf(run: Header, options: CommonOptions): Config {
  if (options.config) return loadConfig(options.config);
  if (run.config) return loadConfig(run.config, { dir: run.dir });
  throw new ToolhelmError(
    "usage",
    `Run ${run.id} was started by a program, with no config file. Give one with --config.`,
  );
}
