// Digests for journals, which people pass around. Without the store's key, no guess at a value can be checked.
import { createHmac, randomUUID } from "node:crypto";
import type { Records } from "./records.ts";

const KEY = "digest-key";
const keys = new WeakMap<Records, string>();

export async function keyedDigest(records: Records): Promise<(text: string) => string> {
  const key = keys.get(records) ?? (await records.get(KEY)) ?? (await newKey(records));
  keys.set(records, key);
  return (text) => createHmac("sha256", key).update(text).digest("hex").slice(0, 16);
}

/** What stands for an agent in its runs. The config's fingerprint is made from its secrets too. */
export async function agentDigest(records: Records, fingerprint: string | undefined) {
  return fingerprint && (await keyedDigest(records))(fingerprint);
}

function newKey(records: Records): Promise<string> {
  return records.withLock(KEY, async () => {
    const had = await records.get(KEY);
    if (had) return had;
    const key = randomUUID();
    await records.set(KEY, key);
    return key;
  });
}
