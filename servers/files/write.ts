// The write and edit tools.
import { isUtf8 } from "node:buffer";
import { lstatSync, readFileSync } from "node:fs";
import { replaceFile, z } from "toolhelm/server";
import { MAX_BYTES, opener, requireRegular, requireText } from "./open.ts";
import { shown, writable } from "./scope.ts";
import { fileTool } from "./tool.ts";

export const write = fileTool({
  description: "Create or replace a text file, making its folders.",
  input: z.object({ path: z.string(), content: z.string() }),
  run({ path, content }) {
    if (path.endsWith("/"))
      throw new Error(`${path} names a folder. Folders are made when a file goes in them.`);
    const real = writable(path);
    const old = lstatSync(real, { throwIfNoEntry: false });
    if (old) requireRegular(real, old);
    replaceFile(real, content);
    return `${old ? "Replaced" : "Created"} ${shown(real)} (${Buffer.byteLength(content)} bytes).`;
  },
});

export const edit = fileTool({
  description: "Replace exact text in a file. oldText must occur once, unless all is set.",
  input: z.object({
    path: z.string(),
    oldText: z.string().min(1),
    newText: z.string(),
    all: z.boolean().optional(),
  }),
  async run({ path, oldText, newText, all }, { signal }) {
    const real = writable(path);
    await opener(signal)(real, async (_file, size) => {
      if (size > MAX_BYTES) throw new Error(`${path} has ${size} bytes, over the limit of 32 MB.`);
    });
    // Nothing is awaited from here on, so edits sent side by side cannot undo each other.
    const bytes = readFileSync(real);
    requireText(bytes);
    if (!isUtf8(bytes))
      throw new Error(`${path} is not UTF-8, so an edit would damage it. Nothing was changed.`);
    // Unlike TextDecoder, toString keeps a byte-order mark.
    const { text, count } = replace(bytes.toString(), oldText.toWellFormed(), newText, all);
    replaceFile(real, text);
    return `Edited ${shown(real)} in ${count} ${count === 1 ? "place" : "places"}.`;
  },
});

const toLf = (text: string) => text.replaceAll("\r\n", "\n");

/** Matches whatever the line ends are, and leaves every character outside a match as it was. */
function replace(original: string, oldText: string, newText: string, all = false) {
  const [plain, wanted] = [toLf(original), toLf(oldText)];
  const first = plain.indexOf(wanted);
  if (first < 0) throw new Error("oldText is not in the file. Read the file and copy the text exactly.");
  if (!all && plain.includes(wanted, first + 1)) {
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
  for (let at = first; at >= 0; at = plain.indexOf(wanted, at + wanted.length)) {
    const from = inOriginal;
    kept.push(original.slice(from, advanceTo(at)));
    advanceTo(at + wanted.length);
  }
  return { count: kept.length, text: [...kept, original.slice(inOriginal)].join(replacement) };
}
