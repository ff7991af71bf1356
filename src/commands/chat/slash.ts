// The chat's slash commands, with the servers' prompts among them, and their completion.
import type { CompleterResult } from "node:readline";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import type { RunResult } from "../../core/events.ts";
import { didYouMean, firstLine, plural } from "../../core/text.ts";
import type { Catalog } from "../../mcp/catalog.ts";
import { promptMessage, promptsOf } from "../../mcp/prompts.ts";
import { Policy } from "../../policy/policy.ts";
import { dollars, duration, safe, say, table, tokenCounts } from "../../terminal/print.ts";
import { cachedPercent } from "../../terminal/report.ts";
import { pairsOf } from "../shared/arguments.ts";
import type { Session, Work } from "./session.ts";

/** A turn's result, if the line led to one. */
type Done = RunResult | "exit" | undefined;

interface Command {
  about: string;
  run(session: Session, work: Work, rest: string): Promise<Done> | Done;
}

const COMMANDS = new Map<string, Command>([
  ["/tools", { about: "list the tools; add a word to narrow it", run: tools }],
  ["/cost", { about: "what this chat has used", run: cost }],
  ["/continue", { about: "go on with a turn that was stopped", run: proceed }],
  ["/reload", { about: "read the config again, and restart the servers", run: reload }],
  ["/help", { about: "this list", run: help }],
  ["/exit", { about: "leave; so does Ctrl-D", run: () => "exit" }],
]);

const KEYS = `Ctrl-C stops a turn. Tab completes a command, and Up recalls a message.
End a line with \\ to add another. Start with a space to send a /word as it is.`;

/** Carries out a line: a command, a server's prompt, or a message. */
export async function obey(line: string, session: Session, work: Work): Promise<Done> {
  const [, name, rest = ""] = /^(\/\S+)\s*(.*)$/s.exec(line.trimEnd()) ?? [];
  if (!name) return session.send(line, work);
  const command = COMMANDS.get(name === "/quit" ? "/exit" : name.toLowerCase());
  if (command) return command.run(session, work, rest);
  const prompts = promptsOf(await session.servers(work));
  const prompt = prompts.find(({ id }) => `/${id}` === name);
  if (!prompt) {
    // A path, such as /etc/hosts.
    if (name.includes("/", 1)) return session.send(line, work);
    const near = didYouMean(name, [...COMMANDS.keys(), ...prompts.map(({ id }) => `/${id}`)]);
    throw new ToolhelmError("usage", `There is no command ${name}.${near} /help lists them.`);
  }
  const { servers } = session.host.parts;
  const args = argumentsOf(
    rest,
    prompt.arguments.map((one) => one.name),
  );
  const message = await session.watched(work, ({ signal, elicit }) =>
    promptMessage(servers, prompt.id, args, {
      signal,
      elicit: elicit && (async (question, withdrawn) => elicit(question, withdrawn)),
    }),
  );
  return session.send(message, work);
}

/** A value runs up to the next name, so it needs no quotes. Text before any name is the first argument. */
function argumentsOf(text: string, names: string[]): Record<string, string> {
  const pairs: string[] = [];
  for (const word of text.match(/(?:[\w.-]+=(?:"[^"]*"|'[^']*')(?=\s|$)|\S+)\s*/g) ?? []) {
    if (names.some((name) => word.startsWith(`${name}=`))) pairs.push(word);
    else if (pairs.length > 0) pairs.push(pairs.pop() + word);
    else pairs.push(/^[\w.-]+=/.test(word) || !names[0] ? word : `${names[0]}=${word}`);
  }
  const unquoted = (value: string) => value.trim().replace(/^(["'])(.*)\1$/s, "$2");
  return Object.fromEntries(pairsOf(pairs).map(([name, value]) => [name, unquoted(value)]));
}

export function complete(line: string, catalog: Catalog | undefined): CompleterResult {
  if (!line.startsWith("/")) return [[], line];
  const prompts = catalog ? promptsOf(catalog) : [];
  const [name, ...words] = line.split(" ");
  const last = words.at(-1);
  const choices =
    last === undefined
      ? [...COMMANDS.keys(), ...prompts.map(({ id }) => `/${id}`)]
      : (prompts.find(({ id }) => `/${id}` === name)?.arguments ?? []).map((one) => `${one.name}=`);
  const start = last ?? line;
  const typeable = (choice: string) => safe(choice) === choice && !/\s/.test(choice);
  return [choices.filter((choice) => choice.startsWith(start) && typeable(choice)), start];
}

async function tools(session: Session, work: Work, word: string): Promise<undefined> {
  const catalog = await session.servers(work);
  const policy = new Policy(session.host.parts.config, session.run.flags ?? session.options);
  const allowed = new Map(
    session.run.facts.flatMap((fact) =>
      fact.type === "decision" && fact.choice === "run" ? [[fact.tool, fact.hash] as const] : [],
    ),
  );
  const rows = catalog.tools
    .filter(({ id }) => id.toLowerCase().includes(word.toLowerCase()))
    .map((tool) => {
      const { effect, by, conditional } = policy.standing(tool);
      if (effect === "ask" && allowed.get(tool.id) === tool.hash) return [tool.id, "allow", "for this run"];
      return [
        tool.id,
        effect,
        [by, ...conditional.map((one) => `but ${one.effect} "${one.rule}"`)].join(", "),
      ];
    });
  say(table(rows) || (word ? `No tool has "${word}" in its name.` : "There are no tools."));
  sayFailures(catalog);
}

function sayFailures({ failures }: Catalog): void {
  for (const { server, message } of failures)
    say(`! The server "${server.name}" is unavailable: ${message}`, "yellow");
}

function cost({ run }: Session): undefined {
  const { costUsd, turns, calls, activeMs, usage } = run.state.totals;
  say([dollars(costUsd), plural(turns, "turn"), plural(calls, "call"), duration(activeMs)].join(" · "));
  say(`${tokenCounts(usage)} · ${cachedPercent(usage)}% cached`);
}

function proceed(session: Session, work: Work): Promise<Done> {
  const { next } = session.run.state;
  if (session.run.facts.length === 0 || (typeof next === "object" && next.outcome === "done"))
    throw new ToolhelmError("usage", "No turn was stopped, so there is nothing to go on with.");
  return session.send(undefined, work);
}

async function reload(session: Session, work: Work): Promise<undefined> {
  const old = session.host.parts.config;
  const catalog = await session.reload(work).catch((error) => {
    if (!(error instanceof ToolhelmError)) throw error;
    throw new ToolhelmError(error.code, `${messageOf(error)}\nThe old config stays in force.`);
  });
  sayFailures(catalog);
  say(`Reloaded: ${plural(catalog.shelves.length, "server")}, ${plural(catalog.tools.length, "tool")}.`);
  const { model, system } = session.host.parts.config;
  if (session.run.facts.length > 0 && (model !== old.model || system !== old.system))
    say("A run keeps the model and system prompt that it began with. Start a new chat for those.", "yellow");
}

async function help(session: Session, work: Work): Promise<undefined> {
  say(table([...COMMANDS].map(([name, { about }]) => [name, about])));
  if (session.editor) say(KEYS, "dim");
  const prompts = promptsOf(await session.servers(work)).map(({ id, description = "", arguments: args }) => [
    [`/${id}`, ...args.map(({ name, required }) => (required ? `${name}=…` : `[${name}=…]`))].join(" "),
    firstLine(description, 70),
  ]);
  if (prompts.length > 0) say(`\nThe servers' prompts:\n${table(prompts)}`);
}
