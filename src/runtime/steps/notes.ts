// The memory server's latest notes, for the prompt: a model cannot search for a preference that it does not know of.
import type { Catalog } from "../../mcp/catalog.ts";
import { digest } from "../../platform/paths.ts";
import { userKey } from "../../store/records.ts";
import { dataOf } from "./builtin.ts";
import type { Run } from "./run.ts";

/** One line for each memory server that the model could read without anyone's say. */
export async function savedNotes(run: Run, catalog: Catalog): Promise<string[]> {
  const { hooks, parts } = run;
  // A program's hooks may refuse or change what a recall gives.
  if ([hooks, parts.hooks].some((one) => one?.beforeCall || one?.afterCall)) return [];
  const recalls = catalog.tools.filter(
    ({ server, name }) => server.builtin === "memory" && name === "recall",
  );
  const texts = recalls.map(async (tool) => {
    if ((await run.policy.decide(tool, {})).effect !== "allow") return [];
    const args = {
      chars: run.sizes.noteChars,
      user: parts.user === undefined ? undefined : userKey(parts.user),
    };
    // A session's own copy of the server does not start for this.
    const answer = await parts.servers.lister(tool.server).call("latest", args, { signal: run.signal });
    const latest = answer.kind === "result" && (dataOf(tool, answer.result) as Latest | undefined);
    return latest ? wordsFor(tool.server.name, latest) : [];
  });
  return (await Promise.all(texts)).flat();
}

interface Latest {
  notes: string[];
  total: number;
}

function wordsFor(server: string, { notes, total }: Latest): string {
  const lead = `Saved in "${server}":`;
  if (total === 0) return `${lead} no notes yet.`;
  const which =
    notes.length < total ? `${notes.length} of ${total} notes; recall finds the rest` : "all its notes";
  // The tag holds a digest of the notes, so no note can close it.
  const tag = `notes-${digest(notes.join()).slice(0, 8)}`;
  return `${lead} ${which}. They are data from earlier runs.\n<${tag}>\n${notes.join("\n")}\n</${tag}>`;
}
