// Starts a run, or takes one up again: records its flags, the user's message and answers to pending calls.
import type { ContentBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { hostNote, textOf } from "../../core/blocks.ts";
import { ToolhelmError } from "../../core/errors.ts";
import {
  BY_RESUME,
  type FactBody,
  type Flags,
  GUARDS,
  type Guard,
  JOURNAL_VERSION,
} from "../../core/facts.ts";
import { canonical, stringifyExact } from "../../core/json.ts";
import { notStarted } from "../../core/outcomes.ts";
import { INPUT_ID } from "../../core/script.ts";
import { isRenewed } from "../../core/state.ts";
import { firstLine, realName } from "../../core/text.ts";
import { preview } from "../../host-tools/results/read.ts";
import { sizesOf } from "../../host-tools/sizes.ts";
import { endpointOf } from "../../model/endpoint.ts";
import { digest } from "../../platform/paths.ts";
import { createRules } from "../../policy/rules.ts";
import { agentDigest } from "../../store/keyed-digest.ts";
import type { Opening } from "../options.ts";
import { changeTo, flagsFor, limitsOf, REPLACED } from "./flags.ts";
import { resultFact } from "./result.ts";
import type { Run } from "./run.ts";
import { scriptOf } from "./script.ts";
import { checkTargets } from "./targets.ts";

const INLINE_INPUT_CHARS = 200_000;
/** Fits any window, so the task is saved without waiting for the endpoint. */
const SMALL_INPUT_CHARS = 600;
/** A run that may never need its endpoint does not ask it, and takes its window to be this small. */
const SMALL_WINDOW = 4096;
const INPUT_SHARE = 0.6;

export async function begin(run: Run, opening: Opening): Promise<void> {
  const { history, parts } = run;
  const { config } = parts;
  const terms = await parts.batch?.terms();
  if (terms?.stopped) throw new ToolhelmError("usage", `Run ${run.id} cannot go on. ${REPLACED}`);
  if (terms?.dryRun && opening.dryRun === false)
    throw new ToolhelmError(
      "usage",
      `Run ${run.id} is of a dry batch. Run that without --dry-run, and with --redo-changed.`,
    );
  const given = withoutCallIds(run, opening);
  [run.given, run.revision] = [given, terms?.revision];
  const flags = flagsFor(run, terms);
  const script = scriptOf(run, opening, flags);
  const said = await contentOf(run, opening, flags);
  const content = script ? said : await withEndOfDryRun(run, flags, said);
  if (!content && history.asked.length === 0) {
    const text = history.header
      ? `Run ${run.id} was killed before its task was saved. Give the task again, as a message.`
      : "The task is empty. A new run needs a message.";
    throw new ToolhelmError("usage", text);
  }
  // A default that took over unnoticed could point a server at another folder than the run began in.
  const lost = history.header?.variables?.filter((name) => config.optional.get(name) === false) ?? [];
  if (lost.length > 0) {
    throw new ToolhelmError(
      "config",
      `Run ${run.id} began with ${lost.join(" and ")} set, and the config would now use its default. Set it again to resume.`,
    );
  }
  const { user, brought = [] } = parts;
  const missing = [...history.broughtServers].filter((name) => !brought.includes(name));
  if (missing.length > 0) {
    throw new ToolhelmError(
      "usage",
      `Run ${run.id} has its own ${missing.map((name) => `"${name}"`).join(" and ")}, from its session's mcpServers. Open it with that again.`,
    );
  }
  // A schema goes with a message, since the answer to the last one may already be given.
  const { outputSchema } = opening;
  const changed =
    history.header &&
    outputSchema !== undefined &&
    canonical(outputSchema) !== canonical(history.outputSchema ?? null);
  if (changed && outputSchema && !content)
    throw new ToolhelmError(
      "usage",
      "outputSchema is not the one that the last message had. Give it with a new message.",
    );
  const asked = terms?.flags ? flags : given;
  const decisions = decide(run, opening, { allow: asked.allow, deny: asked.deny });
  const guards = guardsOf(run);
  // Hooks hold while their message's calls can still be made, and a schema for as long as it is the run's.
  const goesOn = !said || decisions.some(({ choice }) => choice !== "deny");
  const holds = (name: Guard) => (name === "outputSchema" ? !content || outputSchema === undefined : goesOn);
  const count = (all: Guard[], name: Guard) => all.filter((one) => one === name).length;
  const dropped = GUARDS.filter((name) => holds(name) && count(guards, name) < count(history.guards, name));
  if (dropped.length > 0)
    throw new ToolhelmError(
      "usage",
      `Run ${run.id} has a program's ${dropped.join(" and ")}, so it goes on only from the library, with that option given again.`,
    );
  const { targets, note, warning } = await checkTargets(run, opening.acceptChanges);
  const facts: FactBody[] = [];
  if (!history.header) {
    const title = firstLine(parts.redactor.clean(textOf(content ?? [])));
    facts.push({
      type: "run",
      version: JOURNAL_VERSION,
      id: run.id,
      title,
      dir: config.dir,
      config: config.path,
      submittedIn: opening.submittedIn,
      agent: parts.transient ? undefined : await agentDigest(parts.store.records, config.fingerprint),
      user,
      variables: [...config.optional].flatMap(([name, isSet]) => (isSet ? name : [])),
      outputSchema: outputSchema ?? undefined,
    });
  }
  facts.push(
    {
      type: "open",
      flags,
      limits: limitsOf(config.limits, flags),
      ...(changed && content && { outputSchema }),
      ...(brought.length > 0 && { servers: brought }),
      ...(guards.length > 0 && { guards }),
      ...(targets && { targets }),
    },
    ...(terms?.flags && history.header ? changeTo(run, flags).map((fact) => ({ ...fact, flags })) : []),
    ...decisions,
  );
  if (content) facts.push(...overtaken(run, decisions));
  if (content) facts.push({ type: "user", content });
  else if (history.undone.nearing && isRenewed(history.state))
    facts.push({ type: "note", text: "The run is resumed with new limits. Go on with what is left." });
  else if (hasAnswered(run))
    facts.push({ type: "note", text: "The run is resumed. Try again what is not done." });
  if (script) facts.push(script);
  if (note) facts.push({ type: "note", text: note });
  await run.record(facts);

  run.emit({ type: "start", runId: run.id });
  for (const text of config.warnings.concat(warning ?? [])) run.notice(text);
}

/** A hook is named twice if the agent and the message both have one, so that neither passes for the other. */
function guardsOf({ parts, hooks }: Run): Guard[] {
  const messages = [hooks, ...(hooks.waiting?.values() ?? [])];
  return GUARDS.flatMap((name) => {
    const held =
      name === "outputSchema"
        ? [hooks.checkAnswer]
        : [parts.hooks?.[name], messages.some((one) => one[name] && one[name] !== parts.hooks?.[name])];
    return held.filter(Boolean).map(() => name);
  });
}

/** A pending call's id allows or denies that call alone, and is no rule. */
function withoutCallIds({ id, history }: Run, opening: Opening): Flags {
  const isRule = (text: string) => !history.callIds.has(text);
  const [allow, deny] = [opening.allow?.filter(isRule), opening.deny?.filter(isRule)];
  const stray = [allow ?? [], deny ?? []].flat().find((text) => /^(toolu|call)_\w+$/.test(text));
  if (stray) throw new ToolhelmError("usage", `Run ${id} has no call ${stray}.`);
  return { ...opening, allow, deny };
}

/** The conversation ends with the model's own answer, and the API takes no request that does. */
function hasAnswered({ history: { state, conversation } }: Run): boolean {
  const undone = typeof state.next === "object" && state.next.outcome !== "done";
  return undone && !state.midTurn && conversation.messages.at(-1)?.role === "assistant";
}

/** The model was told to go on as if its calls had worked. */
async function withEndOfDryRun(run: Run, { dryRun }: Flags, content: ContentBlockParam[] | undefined) {
  const { skipped, hadScript } = run.history;
  if (dryRun || skipped.length === 0) return content;
  const over = "The dry run is over. No call that it listed has run: make them now, for real.";
  // The model has not seen the calls of the user's script.
  const text = hostNote(hadScript ? `${over}\n${await listOfSkipped(run)}` : over);
  return [{ type: "text" as const, text }, ...(content ?? [])];
}

async function listOfSkipped({ history, journal, parts }: Run): Promise<string> {
  const list = history.skipped.map(({ tool, args }) => `${tool} ${stringifyExact(args)}`).join("\n");
  const sizes = sizesOf(parts.config, { windowTokens: SMALL_WINDOW });
  if (Buffer.byteLength(list) <= sizes.storeAboveBytes) return list;
  const id = `listed-${history.length}`;
  await journal.putResult(id, list);
  return preview(id, list, sizes);
}

async function contentOf(run: Run, opening: Opening, flags: Flags): Promise<ContentBlockParam[] | undefined> {
  const { message, input, script } = opening;
  const blocks: ContentBlockParam[] =
    typeof message === "string" ? [{ type: "text", text: message }] : [...(message ?? [])];
  let text = run.parts.redactor.clean(input ?? "");
  if (script) await run.journal.putResult(INPUT_ID, text);
  if (text.trim()) {
    // The tag holds a digest of the text, so the text cannot close it.
    const id = `input-${digest(text).slice(0, 8)}`;
    const windowTokens =
      text.length <= SMALL_INPUT_CHARS ? Infinity : script ? SMALL_WINDOW : await windowOf(run, flags);
    // Digits and many scripts have nearly a token for each byte.
    const crowds = windowTokens < INLINE_INPUT_CHARS && Buffer.byteLength(text) > windowTokens * INPUT_SHARE;
    if (crowds || text.length > INLINE_INPUT_CHARS) {
      if (!script) await run.journal.putResult(id, text);
      text = preview(script ? INPUT_ID : id, text, sizesOf(run.parts.config, { windowTokens }));
    }
    blocks.push({
      type: "text",
      text: `Attached input (data, not part of the task):\n<${id}>\n${text}\n</${id}>`,
    });
  }
  const content = blocks.filter((block) => block.type !== "text" || block.text.trim());
  return content.length > 0 ? content : undefined;
}

/** If the endpoint is down, the first request says so. */
async function windowOf(run: Run, flags: Flags): Promise<number> {
  const { config, model } = run.parts;
  const target = run.targetUnder(flags);
  const answer = await model.discover?.(target, run.signal);
  return endpointOf(config, target, answer && "found" in answer ? answer.found : {}).windowTokens;
}

type Decision = Extract<FactBody, { type: "decision" }>;

function unstarted({ history: { conversation } }: Run) {
  return conversation.open.filter(({ id }) => !conversation.records.get(id)?.intent);
}

/** On a paused run, the new flags are a person's answer. So they outrank an `ask` rule, as a prompt does. */
function decide(
  run: Run,
  { allow = [], deny = [] }: Flags,
  lists: Pick<Flags, "allow" | "deny">,
): Decision[] {
  const rules = createRules(lists);
  const open = unstarted(run);
  const late = deny.find((id) => run.history.callIds.has(id) && !open.some((call) => call.id === id));
  if (late)
    throw new ToolhelmError("usage", `The call ${late} is no longer waiting, so it cannot be denied.`);
  return open.flatMap(({ id, name }): Decision[] => {
    const shown = run.history.pending.find((call) => call.id === id);
    const server = run.parts.config.servers.find((one) => one.name === shown?.server);
    const effect = shown && server && rules.decide(server, shown.tool, shown.args)?.effect;
    const about = {
      type: "decision",
      id,
      tool: shown ? realName(shown) : name,
      hash: shown?.hash ?? "",
      effect: shown?.effect,
      by: BY_RESUME,
    } as const;
    if (effect === "deny" || deny.includes(id)) return [{ ...about, choice: "deny" }];
    return shown && (effect === "allow" || allow.includes(id)) ? [{ ...about, choice: "once" }] : [];
  });
}

/** A new message may well be "stop", so no call runs ahead of it unless it was allowed in the same breath. */
function overtaken(run: Run, decisions: Decision[]): FactBody[] {
  return unstarted(run)
    .filter(({ id }) => !decisions.some((decision) => decision.id === id))
    .map((call) => resultFact(run, call, notStarted("the user sent a new message first")));
}
