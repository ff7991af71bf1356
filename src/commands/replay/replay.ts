// The `replay` command.

import { isFile } from "../../config/code.ts";
import { textOf } from "../../core/blocks.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { Ending, Fact } from "../../core/facts.ts";
import { History } from "../../core/history.ts";
import { firstLine, plural } from "../../core/text.ts";
import { exactRule } from "../../policy/rules.ts";
import { play, type Tape } from "../../runtime/replay/player.ts";
import { Stop } from "../../runtime/replay/stop.ts";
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
  const go = (tape: Tape) => watch(tape, options);
  // No id holds a dot or a slash.
  if (/[./\\]/.test(wanted) || (wanted !== "last" && isFile(wanted))) return go(fileTape(wanted));
  return withStore(options, async (store) =>
    go(await storedTape(store, (await runNamed(store, wanted, options)).id)),
  );
}

/** Gives the number of results compared. */
async function withLiveTools(tape: Tape, options: ReplayOptions): Promise<number> {
  const [{ configOf, withHost }, { personHooks }, { LiveReplay }] = await Promise.all([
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
  const live = new LiveReplay(tape);
  return withHost(options, (host) => live.play(host, options, hooks), {
    config: configOf(tape.header, options),
    model: live.model,
    transient: true,
  });
}

/** The lines that the run showed, with each message of the user's. */
function showFact(fact: Fact, { conversation }: History): void {
  const show = showEvents({});
  if (fact.type === "user") say(`> ${oneLine(firstLine(textOf(fact.content)))}`, "bold");
  if (fact.type === "compaction") show({ type: "notice", text: "The conversation was summarized." });
  if (fact.type === "end" && "reason" in fact.ending) show({ type: "notice", text: fact.ending.reason });
  if (fact.type !== "result") return;
  const args = fact.args ?? conversation.records.get(fact.id)?.intent?.args ?? {};
  const text = textOf(fact.content);
  show({ ...fact, args, text, summary: firstLine(text), ms: fact.tookMs });
}

async function watch(tape: Tape, options: ReplayOptions) {
  const history = new History();
  let ending: Ending;
  let compared: number | undefined;
  try {
    ending = await play(tape.facts, history, options.liveTools ? () => {} : showFact);
    if (options.liveTools) compared = await withLiveTools(tape, options);
  } catch (error) {
    if (error instanceof Stop) return reportStop(error, tape, options);
    throw error;
  }
  const result = history.result(ending);
  if (options.json) printJson({ replay: "same", ...result, compared, exitCode: 0 });
  else if (result.answer) print(result.answer);
  if (tape.facts.at(-1)?.type !== "end")
    say("The journal has no end: the run was killed, or is still going.");
  say(`Recorded: ${footer(result)}`, "dim");
  const how =
    compared === undefined
      ? "Nothing was called or spent."
      : `${plural(compared, "result")} from today's servers compared; nothing was spent.`;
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
