// Which changes `undo ID` means: those of a run, of a whole batch, or of something that kept no journal here.
import { ToolhelmError } from "../../core/errors.ts";
import type { FactOf } from "../../core/facts.ts";
import { spareStateDir } from "../../platform/spare-state.ts";
import { type BatchStore, batchOf, isBatchId } from "../../store/batches.ts";
import { headerOf } from "../../store/find.ts";
import { UndoLog } from "../../undo/log.ts";
import { logName, logsIn, undoRoot } from "../../undo/logs.ts";
import type { CommonOptions } from "../shared/options.ts";
import { isOfProject, runNamed } from "../shared/store.ts";

type Header = FactOf<"run">;

export interface Target {
  name: string;
  /** The project's folder. */
  dir: string;
  /** They are undone together, as one history. A run that has no journal in the store has no header. */
  runs: { log: UndoLog; header?: Header }[];
}

export async function targetOf(store: BatchStore, wanted: string, options: CommonOptions): Promise<Target> {
  const root = undoRoot(store.dir ?? spareStateDir());
  const withLog = (header: Header) => ({
    header,
    log: new UndoLog(root, logName(header, store.local ? "here" : "elsewhere")),
  });
  const ofRun = (header: Header) => ({ name: header.id, dir: header.dir, runs: [withLog(header)] });
  const ofBatch = async (batch: string) => {
    const headers: Header[] = [];
    for (const id of await store.idsIn(batch)) headers.push(...[(await headerOf(store, id)) ?? []].flat());
    if (!headers[0])
      throw new ToolhelmError("usage", `There is no batch "${batch}". \`toolhelm runs\` lists them.`);
    return { name: batch, dir: headers[0].dir, runs: headers.map(withLog) };
  };
  if (isBatchId(wanted)) return ofBatch(wanted);

  const loose = logsIn(root, "loose");
  const ofLog = async (log: UndoLog): Promise<Target> => {
    const { id = "", dir = "" } = log.author() ?? {};
    const header = await headerOf(store, id);
    if (!header || withLog(header).log.name !== log.name) return { name: log.key, dir, runs: [{ log }] };
    const batch = batchOf(id);
    return batch ? ofBatch(batch) : ofRun(header);
  };
  const named = loose.find(({ key }) => key === wanted);
  if (named) return ofLog(named);

  const found = await (async () => runNamed(store, wanted, options))().catch((error) => {
    if (error instanceof ToolhelmError && error.code === "usage") return error;
    throw error;
  });
  const isRun = !(found instanceof ToolhelmError);
  if (isRun && wanted !== "last") return ofRun(found);
  // A batch, or a call made by hand, may have come after the project's last run.
  const since = isRun ? ((await store.ends(found.id))?.last.at ?? found.at) : 0;
  const later = (wanted === "last" ? [...loose, ...(store.local ? logsIn(root, "runs") : [])] : loose)
    .filter((log) => {
      const author = log.changedAt() > since && log.author();
      return author && (wanted === "last" ? isOfProject(author, options) : author.id === wanted);
    })
    // An undo writes to the log too, and makes no run the latest.
    .map((log) => ({ log, at: log.steps().at(-1)?.at ?? 0 }))
    .reduce<{ log?: UndoLog; at: number }>((latest, one) => (one.at > latest.at ? one : latest), {
      at: since,
    });
  if (later.log) return ofLog(later.log);
  if (!isRun) throw found;
  return ofRun(found);
}
