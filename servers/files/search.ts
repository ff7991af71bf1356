// The search tool.
import { isUtf8 } from "node:buffer";
import { statSync } from "node:fs";
import { z } from "toolhelm/server";
import { withData } from "../../src/tool-sdk/tool.ts";
import { isScript, Omissions, printable, requireRoom } from "./omissions.ts";
import { blocksOf, opener } from "./open.ts";
import { inTime, matching, SlowPattern } from "./patterns.ts";
import { Reach } from "./reach.ts";
import { readable, shown } from "./scope.ts";
import { Seen } from "./seen.ts";
import { fileTool } from "./tool.ts";
import { LINKS, leadsToFolder, survey } from "./walk.ts";

const LIMIT = 200;
const EXCERPT = 300;
const LONGEST_WORD = 250;
const BYTES_AT_ONCE = 64 * 1024;

/** Lines of a file, from line number `first`. */
interface Block {
  path: string;
  first: number;
  lines: string[];
}

interface Match {
  path: string;
  line: number;
  text: string;
}

export const search = fileTool({
  description:
    "Find lines in text files by regular expression, in any letter case. Gives path:line:text, up to limit (200). A script gets all, as data.matches: {path, line, text}.",
  input: z.object({
    pattern: z.string().min(1),
    path: z.string().default("."),
    glob: z.string().max(1000).optional(),
    matchCase: z.boolean().optional(),
    limit: z.int().min(1).max(100_000).optional(),
  }),
  readOnly: true,
  async run({ pattern, path, glob, matchCase, limit: given }, context) {
    const { signal } = context;
    const { masked, withWholeKeys } = await import("./secrets.ts");
    // \p{…} has its meaning only under the u flag, which refuses harmless escapes such as \-.
    const regex = new RegExp(pattern, (matchCase ? "" : "i") + (/\\[pPu]\{/.test(pattern) ? "u" : ""));
    const reach = new Reach(context);
    const start = reach.requireContent(readable(path));
    new Seen(context).look(start);
    const open = opener(signal, reach);
    const whole = isScript(context);
    const limit = given ?? (whole ? Number.POSITIVE_INFINITY : LIMIT);
    const matches: Match[] = [];
    const [omitted, guessed] = [new Omissions(), new Omissions()];

    const waiting: Block[] = [];
    let [waitingBytes, length] = [0, 0];
    const collect = ({ path: real, first, lines }: Block) => {
      let name: string | undefined;
      for (const [index, line] of lines.entries()) {
        const at = matches.length > limit ? -1 : line.search(regex);
        if (at < 0) continue;
        name ??= shown(real);
        const text = whole ? line : excerpt(line, at);
        matches.push({ path: name, line: first + index, text });
        length += name.length + text.length;
      }
    };
    const searchWaiting = () => {
      inTime(() => waiting.splice(0).forEach(collect));
      waitingBytes = 0;
    };
    const isFull = () => {
      if (whole) requireRoom(matches.length, length);
      return matches.length > limit;
    };
    const searchFile = (real: string) =>
      open(real, async (file) => {
        let [first, latin1] = [1, false];
        for await (const bytes of withWholeKeys(blocksOf(file, signal))) {
          const utf8 = isUtf8(bytes);
          if (!utf8 && !latin1) guessed.add("not UTF-8, so a match may be missed", real);
          latin1 ||= !utf8;
          const text = utf8 ? new TextDecoder().decode(bytes) : decodeMixed(bytes);
          // Before matching, or a pattern could spell a secret out.
          const lines = (reach.opens(real) ? text : masked(text)).split(/\r?\n/);
          if (lines.at(-1) === "") lines.pop();
          waiting.push({ path: real, first, lines });
          first += lines.length;
          waitingBytes += bytes.length;
          if (waitingBytes >= BYTES_AT_ONCE) searchWaiting();
          if (isFull()) return;
        }
      });

    if (statSync(start).isDirectory()) {
      const entries = survey(start, true, reach, omitted, signal);
      for await (const { path: real, kind } of matching(entries, start, glob)) {
        if (kind.isDirectory() || (kind.isSymbolicLink() && leadsToFolder(real))) continue;
        if (kind.isSymbolicLink()) omitted.add(LINKS, real);
        else if (reach.isClosed(real)) omitted.add("credential files", real);
        else
          await searchFile(real).catch((error) => {
            if (error instanceof SlowPattern) throw error;
            omitted.add("binary or unreadable", real);
          });
        if (isFull()) break;
      }
    } else await searchFile(start);
    searchWaiting();

    if (isFull() && whole)
      throw new Error(`More than ${limit} lines match, and a script gets all or none. Leave out limit.`);
    const text = [
      ...matches.slice(0, limit).map((match) => `${printable(match.path)}:${match.line}:${match.text}`),
      ...(matches.length === 0 ? ["No lines match."] : []),
      ...(isFull() ? ["[There are more: narrow the search or raise limit.]"] : []),
      ...omitted.notes("Not searched"),
      ...guessed.notes("Searched as Latin-1"),
    ].join("\n");
    return whole ? withData(text, { matches, skipped: [...omitted.all, ...guessed.all] }) : text;
  },
});

/** Line by line, so that one stray byte does not garble the UTF-8 around it. */
function decodeMixed(bytes: Buffer): string {
  const decode = (line: string) => {
    const raw = Buffer.from(line, "latin1");
    return isUtf8(raw) ? raw.toString() : line;
  };
  return bytes.toString("latin1").split("\n").map(decode).join("\n");
}

/** It cuts between words where it can: the host would not know half of a secret that it is to redact. */
function excerpt(line: string, at: number): string {
  if (line.length <= EXCERPT) return line;
  const outward = (cut: number, step: number) => {
    for (let place = cut; Math.abs(place - cut) < LONGEST_WORD; place += step)
      if (/^[\s"']?$/.test(line.charAt(step < 0 ? place - 1 : place))) return place;
    return cut;
  };
  const start = Math.max(0, at - EXCERPT / 3);
  const [from, to] = [outward(start, -1), outward(start + EXCERPT, 1)];
  return `${from > 0 ? "…" : ""}${line.slice(from, to).toWellFormed()}${to < line.length ? "…" : ""}`;
}
