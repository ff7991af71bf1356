// The memory server: remember, recall, update and forget notes that outlast a run.
import { defineTool, type ToolContext, z } from "toolhelm/server";
import type { Preview } from "../../src/tool-sdk/builtin-call.ts";
import { withData } from "../../src/tool-sdk/tool.ts";
import { idOf, type Note, render, tidy } from "./format.ts";
import { rank } from "./rank.ts";
import { change, file, fileOf, load } from "./store.ts";

export const instructions =
  "Notes last across runs. Recall before you start a task, unless the prompt has them all. Remember what a later run will need, one fact a note, never a secret.";

const noteText = z.string().max(10_000).transform(tidy).refine(Boolean, "The note is empty.");

export const remember = defineTool({
  description: "Save a note for later runs.",
  input: z.strictObject({ text: noteText }),
  async run({ text }, context) {
    let known = false;
    await change(context, ({ source, notes }, eol) => {
      known = notes.some((note) => note.text === text);
      if (known) return source;
      return source + (/(^\ufeff?|[\r\n])$/.test(source) ? "" : eol) + render(text, eol);
    });
    return `${known ? "Already saved" : "Saved"} as ${idOf(text)}.`;
  },
});

export const recall = defineTool({
  description: "Find notes by keywords, best first. With no query, the latest.",
  input: z.strictObject({
    query: z.string().max(2000).optional(),
    limit: z.int().min(1).max(1000).default(10),
  }),
  readOnly: true,
  async run({ query, limit }) {
    const { notes } = load();
    const { masked } = await import("../files/secrets.ts");
    const last = notes.slice(-limit).reverse().map(show);
    if (!query?.trim())
      return masked([...last, `[${last.length} of ${notes.length} notes, kept in ${file}]`].join("\n"));
    const matches = rank(notes, query);
    if (matches.length === 0) {
      const instead = last.length > 0 ? " The latest are:" : "";
      return masked([`No note matches, of ${notes.length}.${instead}`, ...last].join("\n"));
    }
    const more = matches.length > limit ? [`[${matches.length - limit} more match.]`] : [];
    return masked([...matches.slice(0, limit).map(show), ...more].join("\n"));
  },
});

/** For the host, which puts them in the prompt: as many of the last notes as fit. */
export const latest = defineTool({
  description: "The last notes.",
  input: z.strictObject({
    chars: z.int(),
    user: z
      .string()
      .regex(/^[\da-f]+$/)
      .optional(),
  }),
  unlisted: true,
  async run({ chars, user }) {
    const { notes } = load(user ? fileOf(user) : file);
    const shown: string[] = [];
    let room = chars;
    // One long note does not keep the short ones before it out.
    for (const line of notes.slice(-chars).map(show).reverse()) {
      if (line.length > room) continue;
      room -= line.length + 1;
      shown.unshift(line);
    }
    if (shown.length === 0) return withData("", { notes: [], total: notes.length });
    const { masked } = await import("../files/secrets.ts");
    return withData("", { notes: shown.map((line) => masked(line)), total: notes.length });
  },
});

export const update = defineTool({
  description: "Replace a note's text, which gives it a new id.",
  input: z.strictObject({ id: z.string(), text: noteText }),
  async run({ id, text }, context) {
    await replace(context, id, (note, eol) => render(text, eol, note.margin));
    return `Updated. Its id is now ${idOf(text)}.`;
  },
});

export const forget = defineTool({
  description: "Delete a note.",
  input: z.strictObject({ id: z.string() }),
  async run({ id }, context) {
    await replace(context, id, () => "");
    return `Forgot ${id}.`;
  },
});

/** The host asks when it puts a call to a person, to whom an id says nothing. */
export const preview = defineTool({
  description: "Show what a call would change.",
  input: z.object({ call: z.object({ args: z.object({ id: z.string(), text: z.string().optional() }) }) }),
  readOnly: true,
  unlisted: true,
  async run({ call: { args } }) {
    const old = load().notes.find(({ text }) => idOf(text) === args.id.trim().toLowerCase());
    const { masked } = await import("../files/secrets.ts");
    const lines = (sign: string, text?: string) => (text ? masked(text).replace(/^/gm, sign) : []);
    const data: Preview = { diff: old && [lines("-", old.text), lines("+", args.text)].flat().join("\n") };
    return withData("", data);
  },
});

function show({ text, saved }: Note): string {
  return `${idOf(text)}${saved ? ` (${saved})` : ""}: ${text.replaceAll("\n", "\n  ")}`;
}

/** Rewrites the note, drops any copies of it, and leaves the rest of the file as it is. */
function replace(
  context: ToolContext,
  id: string,
  rewrite: (note: Note, eol: string) => string,
): Promise<void> {
  const wanted = id.trim().toLowerCase();
  return change(context, ({ source, notes }, eol) => {
    const copies = notes.filter(({ text }) => idOf(text) === wanted);
    const [first] = copies;
    if (!first) throw new Error(`No note has the id ${id}. It may have changed since: recall it again.`);
    const after = copies.map(({ end }, index) => source.slice(end, copies[index + 1]?.start));
    return source.slice(0, first.start) + rewrite(first, eol) + after.join("");
  });
}
