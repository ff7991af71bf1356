// Stores the texts that go with a call's result, each distinct one once in a run.

import type { ResultFact } from "../../core/facts.ts";
import { sha256 } from "../../platform/sha256.ts";
import { putPointer } from "../../store/stored-text.ts";
import type { Run } from "./run.ts";

/** By hash, the keys of texts that are being written, or whose result is not on record yet. */
const underWay = new WeakMap<Run, Map<string, Promise<string>>>();

/** `texts` are by key. Gives what is new in the store, for the result's fact. */
export async function keep(
  run: Run,
  texts: Record<string, string | undefined>,
): Promise<Pick<ResultFact, "kept"> & { bytes: number }> {
  const writes = underWay.get(run) ?? new Map<string, Promise<string>>();
  underWay.set(run, writes);
  let kept: ResultFact["kept"];
  let bytes = 0;
  for (const [key, text] of Object.entries(texts)) {
    if (text === undefined) continue;
    const hash = sha256(text, "base64url");
    const original = run.history.kept.get(hash) ?? writes.get(hash);
    if (original !== undefined) {
      await putPointer(run.journal, key, await original);
      continue;
    }
    const written = run.journal.putResult(key, text).then(() => key);
    writes.set(hash, written);
    kept = { ...kept, [hash]: await written };
    bytes += Buffer.byteLength(text);
  }
  return { kept, bytes };
}
