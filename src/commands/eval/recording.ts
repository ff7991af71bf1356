// Saves what a model was asked and what it said, and plays that back for as long as it is asked the same.

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { blocksOf } from "../../core/blocks.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { Discovered } from "../../core/facts.ts";
import { nameOf } from "../../core/history.ts";
import { canonical, isObject, mapStrings, stringifyExact } from "../../core/json.ts";
import { parseExact } from "../../core/json-text.ts";
import { plural } from "../../core/text.ts";
import type { Attempt, Model, ModelRequest } from "../../model/model.ts";
import { readText } from "../../platform/files.ts";
import { blockText, diffOf } from "../../runtime/replay/difference.ts";
import { Playback } from "../../runtime/replay/playback.ts";
import { writeOutput } from "../shared/output-file.ts";
import type { Case, Suite } from "./suite.ts";
import { asVersion1, usersPart, VERSION } from "./users-part.ts";
import type { Workspace } from "./workspace.ts";

const tokens = z.number().min(0);
const usage = z.object({
  input: tokens,
  output: tokens,
  cacheWrite: tokens,
  cacheRead: tokens,
  webSearches: tokens,
});
const reply = z.looseObject({
  content: z.array(z.looseObject({ type: z.string() })),
  stop: z.string().nullable(),
});
const failure = z.object({ kind: z.enum(["too_long", "rejected"]), message: z.string() });
const attempt = z.union([z.object({ usage, reply }), z.object({ usage, failure })]);
const exchange = z.object({
  /** Each part of the request, as lines of text. A part that is as it was in the request before is left out. */
  asked: z.record(z.string(), z.array(z.string())),
  /** What the endpoint said of itself, if anything. Only a trial's first exchange has it. */
  endpoint: z.custom<Discovered>(isObject).optional(),
  got: z.custom<Attempt>((value) => attempt.safeParse(value).success),
});
const recordingSchema = z.object({
  version: z.literal([1, VERSION]),
  /** Shown whenever it is played. */
  note: z.string().optional(),
  recordedAt: z.iso.datetime(),
  trials: z.array(z.array(exchange)),
});

export type Exchange = z.output<typeof exchange>;
export type Recording = z.output<typeof recordingSchema>;

const pathOf = (suite: Suite, one: Case) => join(suite.recordings, `${one.slug}.json`);

export function saveRecording(suite: Suite, one: Case, trials: Exchange[][]): void {
  const path = pathOf(suite, one);
  const recording: Recording = { version: VERSION, recordedAt: new Date().toISOString(), trials };
  writeOutput(path, `${stringifyExact(recording, 2)}\n`);
}

export function loadRecording(suite: Suite, one: Case): Recording {
  const path = pathOf(suite, one);
  const refuse = (problem: string) =>
    new ToolhelmError("usage", `The recording of "${one.name}" (${path}) ${problem}. Make it with --record.`);
  if (!existsSync(path)) throw refuse("is missing");
  let recording: Recording;
  try {
    recording = recordingSchema.parse(parseExact(readText(path)));
  } catch {
    throw refuse("is damaged, or of another version");
  }
  if (recording.trials.length < one.trials)
    throw refuse(`has ${plural(recording.trials.length, "trial")}, and ${one.trials} are wanted`);
  return recording;
}

/** The folders that differ between machines and trials, the inner one first, each with what stands for it. */
function placesOf({ root, config }: Workspace): [string, string][] {
  const home = dirname(config.path ?? root);
  const places: [string, string][] = [[root, "{{toolhelm:trial}}"]];
  return home === dirname(home) ? places : [...places, [home, "{{toolhelm:config}}"]];
}

function portable<T>(value: T, workspace: Workspace): T {
  const swap = (text: string, [path, mark]: [string, string]) =>
    // A short path, such as /app, is often part of another.
    text.replaceAll(path, (_, at: number) =>
      /[\w.-]/.test(text[at - 1] ?? "") || /[\w-]/.test(text[at + path.length] ?? "") ? path : mark,
    );
  const places = placesOf(workspace);
  return mapStrings(value, (text) => places.reduce(swap, text));
}

function local<T>(value: T, workspace: Workspace): T {
  const places = placesOf(workspace);
  return mapStrings(value, (text) =>
    places.reduce((rest, [path, mark]) => rest.replaceAll(mark, () => path), text),
  );
}

/** All in a request that the model's earlier replies do not account for, by what a person would call it. */
function partsOf(request: ModelRequest, workspace: Workspace): Exchange["asked"] {
  const { messages, model, effort, purpose, system, situation } = request;
  const tools = request.offered?.() ?? request.tools;
  const { maxTokens, thinking, context, serverTools } = workspace.config;
  const latest = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  const said = latest.flatMap(({ role, content }) =>
    content.flatMap((block) => [
      ...(block.type === "tool_result"
        ? [`[${block.is_error ? "error" : "result"} ${block.tool_use_id}]`]
        : []),
      ...blocksOf({ role, content: [block] }).map(blockText),
    ]),
  );
  const parts = {
    model: [model, effort, purpose].filter(Boolean).join(" "),
    settings: canonical({ maxTokens, thinking, context, serverTools }, 1),
    "system prompt": `${system}\n${situation}`,
    tools: tools.map((tool) => `${nameOf(tool)}: ${canonical(tool)}`).join("\n"),
    [latest.length === messages.length ? "task" : "results"]: said.join("\n"),
  };
  return Object.fromEntries(
    Object.entries(portable(parts, workspace)).map(([name, text]) => [name, text.split("\n")]),
  );
}

/** Passes requests on to `model`, and adds each exchange to `exchanges`. */
export function recorder(model: Model, workspace: Workspace, exchanges: Exchange[]): Model {
  const before = new Map<string, string>();
  let endpoint: Discovered | undefined;
  return {
    countTokens: model.countTokens?.bind(model),
    async discover(target, signal) {
      const answer = (await model.discover?.(target, signal)) ?? { found: {} };
      if ("found" in answer && canonical(answer.found) !== "{}") endpoint = answer.found;
      return answer;
    },
    async send(request, listeners) {
      const parts = Object.entries(partsOf(request, workspace));
      const got = await model.send(request, listeners);
      // Only these failures change what the run does next. Any other is tried again, or is a fault.
      if ("failure" in got && got.failure.kind !== "too_long" && got.failure.kind !== "rejected") return got;
      const changed = parts.filter(([name, lines]) => before.get(name) !== lines.join("\n"));
      for (const [name, lines] of changed) before.set(name, lines.join("\n"));
      exchanges.push({
        endpoint: exchanges.length === 0 ? endpoint : undefined,
        asked: Object.fromEntries(changed),
        got: portable(got, workspace),
      });
      return got;
    },
  };
}

/** One recorded trial's replies, each for the request that got it. */
export function playbackOf(recording: Recording, trial: number, workspace: Workspace, ignore: string[] = []) {
  const exchanges = recording.trials[trial] ?? [];
  const patterns = ignore.map((source) => new RegExp(source, "gm"));
  const soFar: Exchange["asked"] = {};
  const text = (name: string, lines: string[] = []) =>
    patterns.reduce(
      (rest, pattern) => rest.replace(pattern, "{{ignored}}"),
      usersPart(name, lines, recording.version, workspace.config),
    );
  const replies = exchanges.map(({ asked, got }, index) => ({
    got: local(got, workspace),
    check(request: ModelRequest) {
      Object.assign(soFar, asked);
      for (const [name, lines] of Object.entries(partsOf(request, workspace))) {
        // Version 1 kept no settings.
        if (name === "settings" && recording.version === 1) continue;
        const now = name === "tools" && recording.version === 1 ? asVersion1(lines, soFar) : lines;
        const diff = diffOf(text(name, soFar[name]), text(name, now), Date.parse(recording.recordedAt));
        if (diff) return `request ${index + 1} differs in its ${name}.\n${diff}`;
      }
      return undefined;
    },
  }));
  return new Playback(replies, exchanges[0]?.endpoint, recording.version > 1);
}
