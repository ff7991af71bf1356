// The search tool.
import { statSync } from "node:fs";
import { relative } from "node:path";
import { z } from "toolhelm/server";
import { blocksOf, opener } from "./open.ts";
import { globTest, inTime, SlowPattern } from "./patterns.ts";
import { readable, shown } from "./scope.ts";
import { fileTool } from "./tool.ts";
import { isOwnFolder, walk } from "./walk.ts";

const EXCERPT = 300;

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

    const searchFile = (real: string) =>
      open(real, async (file) => {
        for await (const hits of hitsIn(file, regex, signal)) {
          for (const hit of hits) if (found.push(`${shown(real)}:${hit}`) > limit) return;
          if (Date.now() - reported < 1000) continue;
          reported = Date.now();
          progress(performance.now(), undefined, shown(real));
        }
      });

    if (statSync(start).isDirectory()) {
      const wanted = await globTest(glob);
      const skip = (real: string) => skipped.push(shown(real));
      for await (const { path: real, kind } of walk(start, {
        signal,
        enter: isOwnFolder,
        unreadable: skip,
      })) {
        if (!kind.isFile() || (glob && !wanted(shown(real), relative(start, real)))) continue;
        await searchFile(real).catch((error) => {
          if (error instanceof SlowPattern) throw error;
          skip(real);
        });
        if (found.length > limit) break;
      }
    } else await searchFile(start);

    const lines = found.length > 0 ? found.slice(0, limit) : ["No lines match."];
    if (found.length > limit) lines.push("[There are more: narrow the search or raise limit.]");
    if (skipped.length > 0) {
      const more = skipped.length > 3 ? ` and ${skipped.length - 3} more` : "";
      lines.push(`[Not searched, as binary or unreadable: ${skipped.slice(0, 3).join(", ")}${more}.]`);
    }
    return lines.join("\n");
  },
});

/** For each block of the file, its matching lines as `number:text`. */
async function* hitsIn(file: number, regex: RegExp, signal: AbortSignal): AsyncGenerator<string[]> {
  const decoder = new TextDecoder();
  let number = 0;
  for await (const block of blocksOf(file, signal)) {
    const lines = decoder.decode(block).split(/\r?\n/);
    if (lines.at(-1) === "") lines.pop();
    yield inTime(() => {
      const hits: string[] = [];
      for (const line of lines) {
        number++;
        const at = line.search(regex);
        if (at >= 0) hits.push(`${number}:${excerpt(line, at)}`);
      }
      return hits;
    });
  }
}

function excerpt(line: string, at: number): string {
  if (line.length <= EXCERPT) return line;
  const from = Math.max(0, at - EXCERPT / 3);
  const to = from + EXCERPT;
  return `${from > 0 ? "…" : ""}${line.slice(from, to).toWellFormed()}${to < line.length ? "…" : ""}`;
}
