// The chat's slash commands, with the servers' prompts among them, and their completion.
import type { CompleterResult } from "node:readline";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import type { RunResult } from "../../core/events.ts";
import { didYouMean, firstLine, plural } from "../../core/text.ts";
import type { Catalog, CatalogTool } from "../../mcp/catalog.ts";
import { promptMessage, promptsOf } from "../../mcp/prompts.ts";
import { dollars, duration, safe, say, table, tokenCounts } from "../../terminal/print.ts";
import { cachedPercent } from "../../terminal/report.ts";
import { pairsOf } from "../shared/arguments.ts";
import type { ChatState, Work } from "./state.ts";

/** A turn's result, if the line led to one. */
type Done = RunResult | "exit" | undefined;

interface Command {
  about: string;
  run(chat: ChatState, work: Work, rest: string): Promise<Done> | Done;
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
export async function obey(line: string, chat: ChatState, work: Work): Promise<Done> {
  const [, name, rest = ""] = /^(\/\S+)\s*(.*)$/s.exec(line.trimEnd()) ?? [];
  if (!name) return chat.send(line, work);
  const command = COMMANDS.get(name === "/quit" ? "/exit" : name.toLowerCase());
  if (command) return command.run(chat, work, rest);
  const prompts = promptsOf(await chat.servers(work));
  const prompt = prompts.find(({ id }) => `/${id}` === name);
  if (!prompt) {
    // A path, such as /etc/hosts.
    if (name.includes("/", 1)) return chat.send(line, work);
    const near = didYouMean(name, [...COMMANDS.keys(), ...prompts.map(({ id }) => `/${id}`)]);
    throw new ToolhelmError("usage", `There is no command ${name}.${near} /help lists them.`);
  }
  const { servers } = chat.host.parts;
  const args = argumentsOf(
    rest,
    prompt.arguments.map((one) => one.name),
  );
  const message = await chat.watched(work, ({ signal, elicit }) =>
    promptMessage(servers, prompt.id, args, {
      signal,
      elicit: elicit && (async (question, withdrawn) => elicit(question, withdrawn)),
    }),
  );
  return chat.send(message, work);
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

async function tools(chat: ChatState, work: Work, word: string): Promise<undefined> {
  const catalog = await chat.servers(work);
  const { length, flags, accepted } = chat.session.progress;
  const policy = chat.host.policy(length > 0 ? flags : chat.options);
  const rowOf = async (tool: CatalogTool) => {
    const { effect, by, conditional } = await policy.standing(tool);
    const { allowed, hash } = accepted.get(tool.id) ?? {};
    if (effect === "ask" && allowed && hash === tool.hash) return [tool.id, "allow", "for this run"];
    return [tool.id, effect, [by, ...conditional.map((one) => `but ${one.effect} "${one.rule}"`)].join(", ")];
  };
  const matching = catalog.tools.filter(({ id }) => id.toLowerCase().includes(word.toLowerCase()));
  const rows = await Promise.all(matching.map(rowOf));
  say(table(rows) || (word ? `No tool has "${word}" in its name.` : "There are no tools."));
  sayFailures(catalog);
}

function sayFailures({ failures }: Catalog): void {
  for (const { server, message } of failures)
    say(`! The server "${server.name}" is unavailable: ${message}`, "yellow");
}

function cost({ session }: ChatState): undefined {
  const { costUsd, turns, calls, activeMs, usage } = session.progress.state.totals;
  say([dollars(costUsd), plural(turns, "turn"), plural(calls, "call"), duration(activeMs)].join(" · "));
  say(`${tokenCounts(usage)} · ${cachedPercent(usage)}% cached`);
}

function proceed(chat: ChatState, work: Work): Promise<Done> {
  const { next } = chat.session.progress.state;
  if (chat.session.progress.length === 0 || (typeof next === "object" && next.outcome === "done"))
    throw new ToolhelmError("usage", "No turn was stopped, so there is nothing to go on with.");
  return chat.send(undefined, work);
}

async function reload(chat: ChatState, work: Work): Promise<undefined> {
  const old = chat.host.parts.config;
  const catalog = await chat.reload(work).catch((error) => {
    if (!(error instanceof ToolhelmError)) throw error;
    throw new ToolhelmError(error.code, `${messageOf(error)}\nThe old config stays in force.`);
  });
  sayFailures(catalog);
  say(`Reloaded: ${plural(catalog.servers.length, "server")}, ${plural(catalog.tools.length, "tool")}.`);
  const { model, system } = chat.host.parts.config;
  if (chat.session.progress.length > 0 && (model !== old.model || system !== old.system))
    say("A run keeps the model and system prompt that it began with. Start a new chat for those.", "yellow");
}

async function help(chat: ChatState, work: Work): Promise<undefined> {
  say(table([...COMMANDS].map(([name, { about }]) => [name, about])));
  if (chat.editor) say(KEYS, "dim");
  const prompts = promptsOf(await chat.servers(work)).map(({ id, description = "", arguments: args }) => [
    [`/${id}`, ...args.map(({ name, required }) => (required ? `${name}=…` : `[${name}=…]`))].join(" "),
    firstLine(description, 70),
  ]);
  if (prompts.length > 0) say(`\nThe servers' prompts:\n${table(prompts)}`);
}
