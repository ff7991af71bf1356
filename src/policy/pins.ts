// The definition of each tool as it was when its standing approval was given. One record a tool.
import { nameOf } from "../config/document.ts";
import { modeOf } from "../config/secrets.ts";
import type { Config, ServerConfig } from "../config/types.ts";
import { ToolhelmError } from "../core/errors.ts";
import type { CatalogTool } from "../mcp/catalog.ts";
import { digest, projectKey } from "../platform/paths.ts";
import { type Records, recordsOf } from "../store/records.ts";
import { Redactor } from "./redact.ts";
import { settingsOf } from "./server-settings.ts";

export interface Pin {
  version: 1;
  tool: string;
  hash: string;
  definition: unknown;
  /** A person chose "always". Otherwise the approval is an allow rule in the config. */
  always: boolean;
}

export class Pins {
  readonly #records: Records;
  readonly #config: Config;
  readonly #user: string | undefined;
  readonly #brought: string[];
  readonly #read = new Map<string, Promise<Pin | undefined>>();

  /** `brought` names a session's own servers, which may have other credentials than their namesakes. */
  constructor(records: Records, config: Config, user?: string, brought: string[] = []) {
    this.#brought = brought;
    [this.#records, this.#config, this.#user] = [recordsOf(records, user), config, user];
  }

  async get(tool: CatalogTool): Promise<Pin | undefined> {
    const reading = this.#read.get(tool.id) ?? this.#find(tool);
    this.#read.set(tool.id, reading);
    const pin = await reading;
    // Another process may take an "always" back at any time.
    if (pin?.always) this.#read.delete(tool.id);
    return pin;
  }

  async set(tool: CatalogTool, always: boolean): Promise<void> {
    const pin: Pin = { version: 1, tool: tool.id, hash: tool.hash, definition: tool.original, always };
    const { own, common } = this.#keys(tool);
    this.#read.set(tool.id, Promise.resolve(pin));
    await this.#records.set(always ? own : common, JSON.stringify(pin));
    if (always) this.#read.delete(tool.id);
  }

  async remove(tool: CatalogTool): Promise<void> {
    await this.#records.delete(this.#keys(tool).own);
    this.#read.delete(tool.id);
  }

  async #find(tool: CatalogTool): Promise<Pin | undefined> {
    const { own, common } = this.#keys(tool);
    const mine = await this.#load(tool, own);
    if (mine || own === common) return mine;
    const pin = await this.#load(tool, common);
    if (!pin?.always) return pin;
    // Format 1 kept "always" where every agent found it. It goes to the first agent that uses it.
    if (this.#config.path !== undefined) return { ...pin, always: false };
    await this.#records.set(own, JSON.stringify(pin));
    await this.#records.set(common, JSON.stringify({ ...pin, always: false }));
    return pin;
  }

  async #load(tool: CatalogTool, key: string): Promise<Pin | undefined> {
    const text = await this.#records.get(key);
    try {
      return text === undefined ? undefined : (JSON.parse(text) as Pin);
    } catch {
      throw new ToolhelmError(
        "storage",
        `The approval of ${tool.id} is damaged. Delete ${key} from the store, and approve it again.`,
      );
    }
  }

  /**
   * `own` holds an "always", which no agent with other settings may find. `common` holds the definition that an
   * allow rule first met, which must outlast a change of settings, or that would let a changed tool through.
   */
  #keys({ server, id }: CatalogTool): { own: string; common: string } {
    const { path, dir, fingerprint } = this.#config;
    const keyOf = (...owner: unknown[]) => `approvals/${digest(JSON.stringify([...owner, id]))}.json`;
    if (this.#user !== undefined) {
      const brought = this.#brought.includes(server.name);
      return { own: keyOf(path, this.#settingsOf(server), brought), common: keyOf(placeOf(server), brought) };
    }
    const { launch } = server;
    const reached = launch.transport === "stdio" ? [launch.command, launch.args] : launch.url;
    const common = `${projectKey(dir)}/${keyOf(path ?? reached)}`;
    return { common, own: fingerprint ? `${projectKey(dir)}/${keyOf("agent", fingerprint)}` : common };
  }

  /** All that tells one agent's server from another's, bar the values of secrets, which may be rotated. */
  #settingsOf(server: ServerConfig): unknown {
    const { launch, name } = server;
    const place = nameOf(["mcpServers", name]);
    const variables = [...this.#config.sources].filter(([setting]) => setting.startsWith(`${place}.`));
    const modes = launch.transport === "stdio" ? [] : Object.values(launch.headers).map(modeOf);
    const settings = settingsOf(server, new Redactor(this.#config.secrets));
    return [settings.sort(), variables.sort(), modes.filter(Boolean).sort()];
  }
}

/** What a server works on, without the paths of Node and toolhelm, which an upgrade changes. */
function placeOf({ launch, builtin, module }: ServerConfig): unknown {
  if (launch.transport !== "stdio") return launch.url;
  return [
    launch.cwd,
    ...(builtin || module ? [builtin, ...launch.args.slice(1)] : [launch.command, ...launch.args]),
  ];
}
