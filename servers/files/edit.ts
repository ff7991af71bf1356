// The edit tool.
import { z } from "toolhelm/server";
import { changesOf } from "../../src/tool-sdk/builtin.ts";
import { wholeText } from "./open.ts";
import { Reach } from "./reach.ts";
import { shown, writable } from "./scope.ts";
import type { Secret } from "./secrets.ts";
import { Seen } from "./seen.ts";
import { fileTool } from "./tool.ts";

export const editInput = z.object({
  path: z.string(),
  oldText: z.string().min(1),
  newText: z.string(),
  all: z.boolean().optional(),
});
type Edit = z.output<typeof editInput>;

export const edit = fileTool({
  description: "Replace exact text in a file. oldText must occur once, unless all is set.",
  input: editInput,
  run(args, context) {
    const reach = new Reach(context);
    const real = reach.requireContent(writable(args.path));
    new Seen(context).requirePresent(real);
    const changes = changesOf(context);
    return changes.locking([real], async () => {
      const old = await wholeText(real, reach, context.signal);
      // Unlike TextDecoder, toString keeps a byte-order mark.
      const { text, count } = await edited(old.toString(), args, reach.opens(real));
      const bytes = Buffer.from(text);
      await new Seen(context).editing(real, old, bytes, () => changes.write(real, bytes, old));
      return `Edited ${shown(real)} in ${count} ${count === 1 ? "place" : "places"}.`;
    });
  },
});

/** Unless the file is shown `unmasked`, its secrets can be neither matched nor changed. */
export async function edited(original: string, args: Edit, unmasked: boolean) {
  const { secretsIn, masked } = await import("./secrets.ts");
  const plain = toLf(original);
  const secrets = unmasked ? [] : secretsIn(plain);
  const result = replace(original, args, secrets);
  const [before, after] = secrets.length > 0 ? [masked(plain), masked(result.text)] : ["", ""];
  const isLaidBare = ({ start, end }: Secret) => {
    const secret = plain.slice(start, end);
    return after.includes(secret) && !before.includes(secret);
  };
  if (secrets.some(isLaidBare))
    throw new Error("That edit would damage the text around a masked secret. Leave that part untouched.");
  return result;
}

const toLf = (text: string) => text.replaceAll("\r\n", "\n");

/** Matches whatever the line ends are, and leaves every character outside a match as it was. */
function replace(original: string, { oldText, newText, all }: Edit, secrets: Secret[]) {
  const [plain, wanted] = [toLf(original), toLf(oldText.toWellFormed())];
  let next = 0;
  /** `from` only grows. */
  const find = (from: number) => {
    for (let at = plain.indexOf(wanted, from); at >= 0; ) {
      while ((secrets[next]?.end ?? Number.POSITIVE_INFINITY) <= at) next++;
      const secret = secrets[next];
      if (!secret || secret.start >= at + wanted.length) return at;
      at = plain.indexOf(wanted, secret.end);
    }
    return -1;
  };
  const first = find(0);
  if (first < 0) throw new Error("oldText is not in the file. Read the file and copy the text exactly.");
  if (!all && find(first + 1) >= 0) {
    throw new Error("oldText occurs more than once. Include more of the text around it, or set all.");
  }
  const crlfs = original.length - plain.length;
  const mostlyCrlf = crlfs > 0 && crlfs * 2 >= plain.length - plain.replaceAll("\n", "").length;
  const replacement = mostlyCrlf ? toLf(newText).replaceAll("\n", "\r\n") : newText;

  let [inPlain, inOriginal] = [0, 0];
  const advanceTo = (position: number) => {
    for (; inPlain < position; inPlain++) inOriginal += original.startsWith("\r\n", inOriginal) ? 2 : 1;
    return inOriginal;
  };
  const kept: string[] = [];
  for (let at = first; at >= 0; at = all ? find(at + wanted.length) : -1) {
    const from = inOriginal;
    kept.push(original.slice(from, advanceTo(at)));
    advanceTo(at + wanted.length);
  }
  return { count: kept.length, text: [...kept, original.slice(inOriginal)].join(replacement) };
}
