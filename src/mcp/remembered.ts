// What each server listed last time, so that the model can start before the servers have.

import { join } from "node:path";
import type { ServerConfig } from "../config/types.ts";
import { stringifyExact } from "../core/json.ts";
import { parseExact } from "../core/json-text.ts";
import { readTextIfThere, writePrivate } from "../platform/files.ts";
import { digest, stateDir } from "../platform/paths.ts";
import type { Listing } from "./types.ts";

interface Memory {
  listing: Listing;
  /** False after a launch that listed something new: a wrong guess costs a request. */
  steady: boolean;
}

function pathOf(server: ServerConfig): string {
  return join(stateDir(), "catalogs", `${digest(JSON.stringify([server.launch, server.roots]))}.json`);
}

function read(server: ServerConfig): Memory | undefined {
  try {
    return parseExact(readTextIfThere(pathOf(server)) ?? "") as Memory;
  } catch {
    // It is only a cache: missing and damaged are the same.
    return undefined;
  }
}

export function recall(server: ServerConfig): Listing | undefined {
  const memory = read(server);
  return memory?.steady && Array.isArray(memory.listing?.tools) && !memory.listing.failure
    ? memory.listing
    : undefined;
}

export function remember(server: ServerConfig, listing: Listing): void {
  const before = read(server);
  try {
    const steady = !before || JSON.stringify(before.listing) === JSON.stringify(listing);
    if (!steady || !before?.steady)
      writePrivate(pathOf(server), stringifyExact({ listing, steady } satisfies Memory));
  } catch {
    // A cache that cannot be written costs only time.
  }
}
