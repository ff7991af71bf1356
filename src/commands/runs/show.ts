// The `show` command: one run, as text, JSON or a web page.
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { didYouMean, plural } from "../../core/text.ts";
import { writePrivate } from "../../platform/files.ts";
import { batchOf, type QueuedRun } from "../../store/batches.ts";
import type { Store } from "../../store/store.ts";
import { storedText } from "../../store/stored-text.ts";
import { describeDiff } from "../../terminal/diff.ts";
import {
  dollars,
  duration,
  indent,
  oneLine,
  paint,
  print,
  printJson,
  type Style,
  safe,
  say,
  tokenCounts,
} from "../../terminal/print.ts";
import { callFigures, describeArgs, MARKS } from "../../terminal/report.ts";
import type { CommonOptions } from "../shared/options.ts";
import { checkReplaceable } from "../shared/output-file.ts";
import { queuedRun, runNamed, withStore } from "../shared/store.ts";
import { type CallEntry, callsOf, type Story, storyOf } from "./story.ts";
import { asideTitle, excerpt, localTime, STATUS, turnFigures } from "./words.ts";

interface ShowOptions extends CommonOptions {
  full?: boolean;
  call?: string;
  script?: boolean;
  html?: boolean;
  out?: string;
}

export function show(wanted: string, options: ShowOptions): Promise<number> {
  const { full = false, json } = options;
  return withStore(options, async (store) => {
    const queued = await queuedRun(store, wanted, options);
    if (queued?.at === 0) return showUnopened(queued, options);
    const header = await runNamed(store, queued?.id ?? wanted, options);
    const waits = (await store.queued(batchOf(header.id))).some(({ id }) => id === header.id);
    const story = await storyOf(store, header, waits);
    if (options.script) {
      const script = (await import("./script.ts")).scriptFrom(story);
      if (json) printJson({ runId: story.runId, script });
      else print(script);
    } else if (options.call !== undefined) {
      const call = callNamed(story, options.call);
      await fillIn(store, story, call);
      if (json) printJson(call);
      else if (call.result === undefined) say(`That call has no result: ${STATUS[call.status]}.`, "yellow");
      else print(call.result);
    } else {
      if (full) for (const call of callsOf(story)) await fillIn(store, story, call);
      if (options.html || options.out) {
        const path = resolve(options.out ?? `toolhelm-${story.runId}.html`);
        save(path, (await import("./page.ts")).pageOf(story, full));
        if (json) printJson({ runId: story.runId, path });
        else print(path);
      } else if (json) printJson(story);
      else for (const part of describe(story, full)) process.stdout.write(`${part}\n`);
    }
    if (story.outcome !== "damaged") return 0;
    say(story.reason ?? "", "red");
    return 1;
  });
}

/** No worker has opened it, so it has no journal. */
function showUnopened({ id, title }: QueuedRun, { call, html, out, json }: ShowOptions): number {
  if (call !== undefined || html || out)
    throw new ToolhelmError(
      "usage",
      `Run ${id} is queued, and has nothing on record until a worker takes it.`,
    );
  if (json) printJson({ runId: id, outcome: "queued", task: title });
  else {
    const parts = [
      styled("bold", `Run ${id}`),
      title && quoted(title),
      `${styled("bold", "queued")} · waiting for a worker`,
    ];
    process.stdout.write(`${parts.filter(Boolean).join("\n\n")}\n`);
  }
  return 0;
}

function callNamed(story: Story, id: string): CallEntry {
  const calls = callsOf(story);
  const call = calls.findLast((one) => one.id === id);
  if (call) return call;
  const near = didYouMean(
    id,
    calls.map((one) => one.id),
  );
  throw new ToolhelmError("usage", `This run has no call "${id}".${near} \`toolhelm show\` gives the ids.`);
}

async function fillIn(store: Store, { runId }: Story, call: CallEntry): Promise<void> {
  const whole = call.preview ? await storedText(store, runId, call.id) : undefined;
  if (whole !== undefined) Object.assign(call, { result: whole, preview: undefined });
}

function save(path: string, page: string): void {
  try {
    if (statSync(path, { throwIfNoEntry: false })?.isFile() === false) throw new Error("it is not a file");
    checkReplaceable(path, "a page");
    writePrivate(path, page);
  } catch (error) {
    throw new ToolhelmError("usage", `Cannot write ${path} (${messageOf(error)}). Name another with --out.`);
  }
}

const styled = (style: Style, text: string) => paint(style, text, process.stdout);
/** The bar keeps a text from passing itself off as a line of the record. */
const quoted = (text: string) => indent(safe(text), `  ${styled("dim", "│")} `);

function* describe(story: Story, full: boolean): Generator<string> {
  yield `${styled("bold", `Run ${story.runId}`)} · ${localTime(story.startedAt)}`;
  if (story.config) yield styled("dim", oneLine(story.config));
  for (const entry of story.entries) {
    yield "";
    if (entry.type === "script") {
      yield styled("bold", "Script");
      for (const call of entry.calls) yield indent(describeCall(call, full));
      continue;
    }
    if (entry.type !== "turn") {
      yield styled(entry.type === "user" ? ["bold", "cyan"] : "yellow", asideTitle(entry));
      yield quoted(full ? entry.text : excerpt(entry.text, 20, 2000));
      continue;
    }
    yield `${styled("bold", `Turn ${entry.number}`)} ${styled("dim", oneLine(`· ${entry.model} · ${turnFigures(entry)}`))}`;
    if (full && entry.thinking) yield quoted(`(thinking) ${entry.thinking}`);
    if (entry.text) yield quoted(entry.text.trimEnd());
    for (const call of entry.calls) yield indent(describeCall(call, full));
  }
  const counts = [plural(story.turns, "turn"), callFigures(story)];
  const figures = [...counts, dollars(story.costUsd), duration(story.seconds * 1000)];
  yield `\n${styled("bold", story.outcome)}${story.dryRun ? " (dry run)" : ""} · ${figures.join(" · ")} · ${tokenCounts(story.usage)}`;
  if (!["done", "queued", "running", "damaged"].includes(story.outcome))
    yield styled("dim", `To go on: toolhelm resume ${story.runId}`);
}

function describeCall(call: CallEntry, full: boolean): string {
  const [mark, style] = MARKS[call.status];
  const facts = [call.tookMs !== undefined && duration(call.tookMs), call.decision, call.id];
  const lines = [
    `${styled(style, mark)} ${oneLine(call.tool)} ${styled(style, STATUS[call.status])} ${styled("dim", oneLine(`· ${facts.filter(Boolean).join(" · ")}`))}`,
    ...describeArgs(call.args, full).map((line) => indent(line)),
    ...describeDiff(call.status === "waiting" ? call.diff : undefined, full).map((line) => indent(line)),
    ...call.calls.map((inner) => indent(describeCall(inner, full))),
  ];
  if (call.result !== undefined) {
    lines.push(
      styled(
        "dim",
        call.preview ? `  result (a preview; --call ${oneLine(call.id)} prints it all):` : "  result:",
      ),
    );
    lines.push(indent(quoted(full ? call.result : excerpt(call.result, 8, 800))));
  }
  return lines.join("\n");
}
