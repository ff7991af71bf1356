// The definition of each tool as it was when its standing approval was given. One file a tool.
import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../config/types.ts";
import { ToolhelmError } from "../core/errors.ts";
import type { CatalogTool } from "../mcp/catalog.ts";
import { readTextIfThere, writePrivate } from "../platform/files.ts";
import { digest, projectStateDir } from "../platform/paths.ts";

export interface Pin {
  version: 1;
  tool: string;
  hash: string;
  definition: unknown;
  /** A person chose "always". Otherwise the approval is an allow rule in the config. */
  always: boolean;
}

export class Pins {
  readonly #config: Config;
  readonly #read = new Map<string, Pin | undefined>();

  constructor(config: Config) {
    this.#config = config;
  }

  get(tool: CatalogTool): Pin | undefined {
    if (!this.#read.has(tool.id)) this.#read.set(tool.id, this.#load(tool));
    return this.#read.get(tool.id);
  }

  #load(tool: CatalogTool): Pin | undefined {
    const path = this.#path(tool);
    // Most tools have none, and a failed read costs several times as much as a look.
    const text = statSync(path, { throwIfNoEntry: false }) && readTextIfThere(path);
    try {
      return text === undefined ? undefined : (JSON.parse(text) as Pin);
    } catch {
      throw new ToolhelmError(
        "storage",
        `The approval of ${tool.id} is damaged. Delete ${path} and approve it again.`,
      );
    }
  }

  set(tool: CatalogTool, always: boolean): void {
    const pin: Pin = { version: 1, tool: tool.id, hash: tool.hash, definition: tool.original, always };
    writePrivate(this.#path(tool), JSON.stringify(pin));
    this.#read.set(tool.id, pin);
  }

  remove(tool: CatalogTool): void {
    rmSync(this.#path(tool), { force: true });
    this.#read.delete(tool.id);
  }

  #path({ server, id }: CatalogTool): string {
    // A config given as an object has no name, so its server is known by how it is reached.
    const { launch } = server;
    const owner =
      this.#config.path ?? (launch.transport === "stdio" ? [launch.command, launch.args] : launch.url);
    return join(
      projectStateDir(this.#config.dir),
      "approvals",
      `${digest(JSON.stringify([owner, id]))}.json`,
    );
  }
}
