// The diff of a write or an edit, which the host asks for when it puts that call to a person.
import { lstatSync } from "node:fs";
import { z } from "toolhelm/server";
import { withData } from "../../src/tool-sdk/tool.ts";
import { edited, editInput } from "./edit.ts";
import { wholeText } from "./open.ts";
import { Reach } from "./reach.ts";
import { shown, writable } from "./scope.ts";
import { Seen } from "./seen.ts";
import { fileTool } from "./tool.ts";
import { writeInput } from "./write.ts";

const MOST_LENGTH = 100_000;
const MOST_CHANGED_LINES = 4000;

export const preview = fileTool({
  description: "Show what a write or an edit would change.",
  input: z.object({ call: z.union([writeInput, editInput]) }),
  readOnly: true,
  unlisted: true,
  async run({ call }, context) {
    const real = writable(call.path);
    const reach = new Reach(context, "content");
    const exists = lstatSync(real, { throwIfNoEntry: false }) !== undefined;
    // What the person approves is the replacement of this version.
    if ("content" in call) await new Seen(context).noteIfNew(real);
    const name = shown(real);
    const unshown = (why: string) => withData("", `[${name} exists, and its text cannot be shown: ${why}]`);
    if (exists && !reach.mayRead(real)) return unshown("it is out of reach.");
    const old = exists ? await wholeText(real, reach, context.signal).then(String, () => undefined) : "";
    if (old === undefined) return unshown("it is large, or not UTF-8 text.");
    const next = "content" in call ? call.content : (await edited(old, call, reach.opens(real))).text;
    return withData("", await diffOf(name, exists ? old : undefined, next));
  },
});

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
