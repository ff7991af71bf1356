// What a call would change. The host asks when it puts the call to a person, and again just before it makes it.
import { resolve } from "node:path";
import { z } from "toolhelm/server";
import { plural } from "../../src/core/text.ts";
import { sha256 } from "../../src/platform/sha256.ts";
import type { Preview } from "../../src/tool-sdk/builtin-call.ts";
import { withData } from "../../src/tool-sdk/tool.ts";
import { change, Forecast, type TextChange, type TransferChange } from "./forecast.ts";
import { movable, root, shown, writable } from "./scope.ts";
import { Seen } from "./seen.ts";
import { fileTool } from "./tool.ts";

const MOST_LENGTH = 100_000;
const MOST_CHANGED_LINES = 4000;

/** `effect` has whatever must still hold when the call is made. */
interface Description {
  diff?: string;
  effect: unknown[];
}

export const preview = fileTool({
  description: "Show what a call would change.",
  input: z.object({
    call: change,
    /** The calls that are to run before it. */
    earlier: z.array(change).default([]),
    /** Nobody is shown this one, so it does not count as a look at the files. */
    again: z.boolean().default(false),
  }),
  readOnly: true,
  unlisted: true,
  async run({ call, earlier, again }, context) {
    const files = new Forecast(context);
    for (const one of earlier) await files.apply(one).catch(() => {});
    const seen = again ? undefined : new Seen(context);
    const { diff, effect } = await (call.tool === "write" || call.tool === "edit"
      ? ofText(call, files, seen)
      : call.tool === "delete"
        ? ofDelete(call.args.path, call.args.recursive, files, seen)
        : ofTransfer(call, files, seen));
    const data: Preview = { diff: diff && cut(diff), effect: sha256(JSON.stringify(effect)) };
    return withData("", data);
  },
});

/** What the person approves is the loss of this version, unless an earlier call changes it. */
async function note(path: string, files: Forecast, seen: Seen | undefined): Promise<void> {
  if (!files.isChanged(path)) await seen?.noteIfNew(path);
}

async function ofText(call: TextChange, files: Forecast, seen: Seen | undefined): Promise<Description> {
  const real = writable(call.args.path);
  const name = shown(real);
  const entry = files.view.at(real)?.entry;
  if (entry?.kind === "link" || files.view.isBlocked(real))
    return {
      diff: `[${name} leads through a link or a file, so this cannot be shown yet.]`,
      effect: [name, "blocked"],
    };
  if (call.tool === "write") await note(real, files, seen);
  const unshown = (why: string) => ({
    diff: `[${name} exists, and its text cannot be shown: ${why}]`,
    effect: [name, why, entry?.size],
  });
  if (entry && !files.mayRead(real)) return unshown("it is out of reach.");
  const old = entry && (await files.textOf(real).catch(() => undefined));
  if (entry && old === undefined) return unshown("it is large, or not UTF-8 text.");
  const diff = await diffOf(name, old, await files.textAfter(call, real));
  // The lines around an edit may change, and so may its place.
  return { diff, effect: [name, diff.split("\n").filter((line) => !/^[ @\\]/.test(line))] };
}

async function ofTransfer(
  call: TransferChange,
  files: Forecast,
  seen: Seen | undefined,
): Promise<Description> {
  const [source, target] = files.endsOf(call);
  const [moved, old] = [files.existing(source), files.view.at(target)?.entry];
  if (call.args.overwrite) await note(target, files, seen);
  const notes: string[] = [];
  if (source !== resolve(root, call.args.from) || target !== resolve(root, call.args.to))
    notes.push(`[${shown(source)} goes to ${shown(target)}.]`);
  if (old)
    notes.push(`[${shown(target)} (${old.target ? "a link" : plural(old.size, "byte")}) is replaced.]`);
  return {
    diff: notes.join("\n") || undefined,
    effect: [shown(source), shown(target), moved.kind, moved.target, notes],
  };
}

async function ofDelete(
  path: string,
  recursive: boolean | undefined,
  files: Forecast,
  seen: Seen | undefined,
): Promise<Description> {
  const real = movable(path);
  const name = shown(real);
  const { kind, size } = files.existing(real);
  if (kind === "file") {
    await note(real, files, seen);
    return { diff: `[${name} (${plural(size, "byte")}) is deleted.]`, effect: [name, size] };
  }
  if (kind !== "folder" || !recursive) return { effect: [name, kind] };
  seen?.look(real);
  const inner = (await files.filesIn(real)).map(shown);
  return {
    diff: `[${name} is deleted, with the ${plural(inner.length, "file")} in it.]`,
    effect: [name, inner],
  };
}

async function diffOf(name: string, old: string | undefined, next: string): Promise<string> {
  const [{ structuredPatch }, { masked }] = await Promise.all([import("diff"), import("./secrets.ts")]);
  const [before, after] = [masked(old ?? ""), masked(next)];
  const options = { context: 3, maxEditLength: MOST_CHANGED_LINES };
  const linesOf = (sign: string, text: string) =>
    (text.match(/[^\n]*\n|[^\n]+/g) ?? []).map((line) => sign + line.replace(/\n$/, ""));
  const whole = () => {
    const [removed, added] = [linesOf("-", before), linesOf("+", after)];
    return {
      oldStart: 1,
      oldLines: removed.length,
      newStart: 1,
      newLines: added.length,
      lines: removed.concat(added),
    };
  };
  const hunks = structuredPatch("", "", before, after, "", "", options)?.hunks ?? [whole()];
  if (hunks.length === 0 && old !== undefined)
    return old === next ? "[No change.]" : "[Only a masked secret changes.]";
  const range = (start: number, lines: number) => `${lines === 0 ? start - 1 : start},${lines}`;
  return [
    `--- ${old === undefined ? "/dev/null" : name}`,
    `+++ ${name}`,
    ...hunks.map(
      (hunk) =>
        `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@\n${hunk.lines.join("\n")}`,
    ),
  ].join("\n");
}

function cut(diff: string): string {
  if (diff.length <= MOST_LENGTH) return diff;
  // At a line's end, since the host would not know half of a secret that it is to redact.
  return `${diff.slice(0, diff.lastIndexOf("\n", MOST_LENGTH))}\n[The diff is cut: it has ${diff.length} characters.]`;
}
