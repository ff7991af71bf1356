// What a call would change, which the host asks for when it puts that call to a person.
import { lstatSync } from "node:fs";
import { type ToolContext, z } from "toolhelm/server";
import { plural } from "../../src/core/text.ts";
import { withData } from "../../src/tool-sdk/tool.ts";
import { entryAt } from "../../src/undo/steps.ts";
import { deleteInput } from "./delete.ts";
import { edited, editInput } from "./edit.ts";
import { existing, wholeText } from "./open.ts";
import { Reach } from "./reach.ts";
import { movable, shown, writable } from "./scope.ts";
import { Seen } from "./seen.ts";
import { fileTool } from "./tool.ts";
import { type Transfer, targetOf, transferInput } from "./transfer.ts";
import { contentsOf } from "./walk.ts";
import { writeInput } from "./write.ts";

const MOST_LENGTH = 100_000;
const MOST_CHANGED_LINES = 4000;

const textChange = z.union([writeInput, editInput]);
type TextChange = z.output<typeof textChange>;

export const preview = fileTool({
  description: "Show what a call would change.",
  input: z.object({
    call: z.union([textChange, transferInput, deleteInput]),
    /** The writes and edits that are to run before it. */
    earlier: z.array(textChange).default([]),
  }),
  readOnly: true,
  unlisted: true,
  async run({ call, earlier }, context) {
    if ("content" in call || "oldText" in call) return withData("", await ofText(call, earlier, context));
    return withData("", await ("to" in call ? ofTransfer(call, context) : ofDelete(call, context)));
  },
});

async function ofText(call: TextChange, earlier: TextChange[], context: ToolContext): Promise<string> {
  const real = writable(call.path);
  const reach = new Reach(context, "content");
  const exists = lstatSync(real, { throwIfNoEntry: false }) !== undefined;
  // What the person approves is the replacement of this version.
  if ("content" in call) await new Seen(context).noteIfNew(real);
  const name = shown(real);
  const unshown = (why: string) => `[${name} exists, and its text cannot be shown: ${why}]`;
  if (exists && !reach.mayRead(real)) return unshown("it is out of reach.");
  let old = exists ? await wholeText(real, reach, context.signal).then(String, () => undefined) : undefined;
  if (exists && old === undefined) return unshown("it is large, or not UTF-8 text.");
  const after = async (change: TextChange) =>
    "content" in change ? change.content : (await edited(old ?? "", change, reach.opens(real))).text;
  for (const change of earlier) {
    try {
      if (writable(change.path) === real) old = await after(change);
    } catch {
      // That call will fail, and change nothing.
    }
  }
  return diffOf(name, old, await after(call));
}

async function ofTransfer(call: Transfer, context: ToolContext): Promise<string | undefined> {
  if (!call.overwrite) return undefined;
  const target = targetOf(call, movable(call.from), false, "put");
  const old = entryAt(target);
  await new Seen(context).noteIfNew(target);
  return old?.kind === "file" ? `[${shown(target)} (${plural(old.size, "byte")}) is replaced.]` : undefined;
}

async function ofDelete(
  call: z.output<typeof deleteInput>,
  context: ToolContext,
): Promise<string | undefined> {
  const real = movable(call.path);
  const { kind, size } = existing(real);
  if (kind === "file") {
    await new Seen(context).noteIfNew(real);
    return `[${shown(real)} (${plural(size, "byte")}) is deleted.]`;
  }
  if (kind !== "folder" || !call.recursive) return undefined;
  new Seen(context).look(real);
  const files = (await contentsOf(real, { signal: context.signal })).filter((one) => !one.kind.isDirectory());
  return `[${shown(real)} is deleted, with the ${plural(files.length, "file")} in it.]`;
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
  const diff = [
    `--- ${old === undefined ? "/dev/null" : name}`,
    `+++ ${name}`,
    ...hunks.map(
      (hunk) =>
        `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@\n${hunk.lines.join("\n")}`,
    ),
  ].join("\n");
  if (diff.length <= MOST_LENGTH) return diff;
  // At a line's end, since the host would not know half of a secret that it is to redact.
  return `${diff.slice(0, diff.lastIndexOf("\n", MOST_LENGTH))}\n[The diff is cut: it has ${diff.length} characters.]`;
}
