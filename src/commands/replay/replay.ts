// The `replay` command.

import { isFile } from "../../config/code.ts";
import { textOf } from "../../core/blocks.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { Ending, Fact } from "../../core/facts.ts";
import { History } from "../../core/history.ts";
import { firstLine, plural } from "../../core/text.ts";
import { exactRule } from "../../policy/rules.ts";
import { type Audience, play, type Tape } from "../../runtime/replay/player.ts";
import { Stop } from "../../runtime/replay/stop.ts";
import { MemoryStore } from "../../store/memory-store.ts";
import { exitCodeOf } from "../../terminal/exit.ts";
import { indent, oneLine, print, printJson, say, shellWord } from "../../terminal/print.ts";
import { describePending, footer, showEvents } from "../../terminal/report.ts";
import type { AgentFlagOptions } from "../shared/options.ts";
import { runNamed, withStore } from "../shared/store.ts";
import { fileTape, storedTape } from "./tape.ts";

interface ReplayOptions extends AgentFlagOptions {
  liveTools?: boolean;
}

export async function replay(wanted: string, options: ReplayOptions): Promise<number> {
  if (!options.liveTools && (options.allow || options.deny))
    throw new ToolhelmError("usage", "--allow and --deny need --live-tools: without it, no call is made.");
  const go = (tape: Tape) =>
    options.liveTools ? withLiveTools(tape, options) : watch(tape, { see: showFact }, options);
  // No id holds a dot or a slash.
  if (/[./\\]/.test(wanted) || (wanted !== "last" && isFile(wanted))) return go(fileTape(wanted));
  return withStore(options, async (store) =>
    go(await storedTape(store, (await runNamed(store, wanted, options)).id)),
  );
}

async function withLiveTools(tape: Tape, options: ReplayOptions): Promise<number> {
  const [{ configOf, withHost }, { personHooks }, { LiveTools }] = await Promise.all([
    import("../shared/host.ts"),
    import("../../terminal/person.ts"),
    import("../../runtime/replay/live.ts"),
  ]);
  if (
    tape.facts.some(
      (fact) =>
        fact.type === "open" && (fact.servers || fact.guards?.some((name) => name !== "outputSchema")),
    )
  )
    throw new ToolhelmError(
      "usage",
      "This run had servers or hooks from a program, which --live-tools would be without. Replay it without that flag.",
    );
  const cancel = new AbortController();
  const signal = AbortSignal.any([options.signal, cancel.signal]);
  const hooks = { ...personHooks(() => cancel.abort()), signal, onEvent: showEvents({}) };
  return withHost(
    options,
    (host) =>
      // As the run's user, with that user's memory and logins.
      host.within({ user: tape.header.user, store: new MemoryStore() }, async (session) => {
        const live = await LiveTools.open(await session.parts(), tape, options, hooks);
        return watch(tape, live, options).finally(() => live.close());
      }),
    { config: configOf(tape.header, options), remember: false },
  );
}

/** The lines that the run showed, with each message of the user's. */
function showFact(fact: Fact, { conversation }: History): void {
  const show = showEvents({});
  if (fact.type === "user") say(`> ${oneLine(firstLine(textOf(fact.content)))}`, "bold");
  if (fact.type === "compaction") show({ type: "notice", text: "The conversation was summarized." });
  if (fact.type === "end" && "reason" in fact.ending) show({ type: "notice", text: fact.ending.reason });
  if (fact.type !== "result") return;
  const args = fact.args ?? conversation.records.get(fact.id)?.intent?.args ?? {};
  show({
    ...fact,
    args,
    text: textOf(fact.content),
    summary: firstLine(textOf(fact.content)),
    ms: fact.tookMs,
  });
}

async function watch(tape: Tape, audience: Audience & { compared?: number }, options: ReplayOptions) {
  const history = new History();
  let ending: Ending;
  try {
    ending = await play(tape.facts, history, audience);
  } catch (error) {
    if (error instanceof Stop) return reportStop(error, tape, options);
    throw error;
  }
  const result = history.result(ending);
  if (options.json) printJson({ replay: "same", ...result, compared: audience.compared, exitCode: 0 });
  else if (result.answer) print(result.answer);
  if (tape.facts.at(-1)?.type !== "end")
    say("The journal has no end: the run was killed, or is still going.");
  say(`Recorded: ${footer(result)}`, "dim");
  const how =
    audience.compared === undefined
      ? "Nothing was called or spent."
      : `${plural(audience.compared, "result")} from today's servers compared; nothing was spent.`;
  say(`The replay matches the journal. ${how}`, "green");
  return 0;
}

function reportStop({ message, line, diff, ending }: Stop, tape: Tape, options: ReplayOptions): number {
  const exitCode = ending ? exitCodeOf(ending.outcome) : 1;
  const replay = ending ? "stopped" : "different";
  if (options.json)
    printJson({ replay, runId: tape.header.id, ...ending, line, reason: message, diff, exitCode });
  say(`${ending ? "Stopped" : "First difference"} at line ${line} of the journal. ${message}`, "red");
  if (diff && !options.json) print(diff);
  if (ending?.outcome === "paused") {
    for (const call of ending.pending) say(indent(describePending(call)));
    const rules = new Set(ending.pending.map(({ server, tool }) => shellWord(exactRule(server, tool))));
    say(`Replay it in a terminal to be asked, or add --allow ${[...rules].join(" --allow ")}`);
  }
  return exitCode;
}
