// The search tool.
import { statSync } from "node:fs";
import { z } from "toolhelm/server";
import { blocksOf, opener } from "./open.ts";
import { inTime, matching, SlowPattern } from "./patterns.ts";
import { readable, shown } from "./scope.ts";
import { fileTool } from "./tool.ts";
import { isOwnFolder, walk } from "./walk.ts";

const EXCERPT = 300;
const BYTES_AT_ONCE = 64 * 1024;

/** Lines of a file, from line number `first`. */
interface Block {
  path: string;
  first: number;
  lines: string[];
}

export const search = fileTool({
  description: "Find lines in text files by regular expression, in any letter case. Gives path:line:text.",
  input: z.object({
    pattern: z.string().min(1),
    path: z.string().default("."),
    glob: z.string().max(1000).optional(),
    matchCase: z.boolean().optional(),
    limit: z.int().min(1).max(100_000).default(200),
  }),
  readOnly: true,
  async run({ pattern, path, glob, matchCase, limit }, { signal, progress }) {
    // \p{…} has its meaning only under the u flag, which refuses harmless escapes such as \-.
    const regex = new RegExp(pattern, (matchCase ? "" : "i") + (/\\[pPu]\{/.test(pattern) ? "u" : ""));
    const start = readable(path);
    const open = opener(signal);
    const found: string[] = [];
    const skipped: string[] = [];
    let reported = Date.now();

    const waiting: Block[] = [];
    let waitingBytes = 0;
    const searchWaiting = () => {
      inTime(() => {
        for (const block of waiting.splice(0)) collect(block, regex, found, limit);
      });
      waitingBytes = 0;
    };
    const searchFile = (real: string) =>
      open(real, async (file) => {
        const decoder = new TextDecoder();
        let first = 1;
        for await (const bytes of blocksOf(file, signal)) {
          const lines = decoder.decode(bytes).split(/\r?\n/);
          if (lines.at(-1) === "") lines.pop();
          waiting.push({ path: real, first, lines });
          first += lines.length;
          waitingBytes += bytes.length;
          if (waitingBytes >= BYTES_AT_ONCE) searchWaiting();
          if (found.length > limit) return;
          if (Date.now() - reported < 1000) continue;
          reported = Date.now();
          progress(performance.now(), undefined, shown(real));
        }
      });

    if (statSync(start).isDirectory()) {
      const skip = (real: string) => skipped.push(shown(real));
      const entries = walk(start, { signal, enter: isOwnFolder, unreadable: skip });
      for await (const { path: real, kind } of matching(entries, start, glob)) {
        if (!kind.isFile()) continue;
        await searchFile(real).catch((error) => {
          if (error instanceof SlowPattern) throw error;
          skip(real);
        });
        if (found.length > limit) break;
      }
    } else await searchFile(start);
    searchWaiting();

    const lines = found.length > 0 ? found.slice(0, limit) : ["No lines match."];
    if (found.length > limit) lines.push("[There are more: narrow the search or raise limit.]");
    if (skipped.length > 0) {
      const more = skipped.length > 3 ? ` and ${skipped.length - 3} more` : "";
      lines.push(`[Not searched, as binary or unreadable: ${skipped.slice(0, 3).join(", ")}${more}.]`);
    }
    return lines.join("\n");
  },
});

/** Adds matching lines to `found`, as `path:number:text`, up to one past the limit. */
function collect({ path, first, lines }: Block, regex: RegExp, found: string[], limit: number): void {
  let name: string | undefined;
  let number = first;
  for (const line of lines) {
    if (found.length > limit) return;
    const at = line.search(regex);
    if (at >= 0) {
      name ??= shown(path);
      found.push(`${name}:${number}:${excerpt(line, at)}`);
    }
    number++;
  }
}

function excerpt(line: string, at: number): string {
  if (line.length <= EXCERPT) return line;
  const from = Math.max(0, at - EXCERPT / 3);
  const to = from + EXCERPT;
  return `${from > 0 ? "…" : ""}${line.slice(from, to).toWellFormed()}${to < line.length ? "…" : ""}`;
}
