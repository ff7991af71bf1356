// Fetches everything that a server offers, page by page.
import { isTooDeep } from "../bridge/foreign-json.ts";
import { messageOf } from "../core/errors.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { clip } from "../core/text.ts";
import { within } from "./clock.ts";
import type { Connection } from "./connection.ts";
import { Rejected } from "./link.ts";
import { type ResourceTool, resourceTools } from "./resources.ts";
import type { Listing, PromptInfo } from "./types.ts";

const MAX_ITEMS = 10_000;
const MAX_PAGES = 1000;
/** Pages that bring no new name. */
const MAX_IDLE_PAGES = 20;
/** How long the tools wait for the prompts, which a run can do without. */
const PROMPTS_SECONDS = 3;
/** Runs that begin together share one fetch of a list that may not be kept. */
const SHARED_MS = 1000;

export interface Offer {
  listing: Listing;
  /** Every listed tool by name. */
  tools: Map<string, JsonObject>;
  resourceTools: ResourceTool[];
  /** When the server said that its list goes out of date, by `performance.now()`. */
  expires: number;
  /** For a list that the server lets nobody keep: from when the model's next request needs it fetched again. */
  dueFrom: number;
}

export async function fetchOffer(connection: Connection, signal: AbortSignal): Promise<Offer> {
  const { client } = connection;
  const declared = client.getServerCapabilities() ?? {};
  const warnings: string[] = [];
  const none = { items: [] as unknown[], ttlMs: undefined };
  await connection.subscribe();
  connection.stale = false;
  // Some servers have tools without declaring them, so all are asked.
  const toolsDue = fetchAll(connection, "tools", signal, warnings).catch((error) => {
    if (!declared.tools && error instanceof Rejected) return none;
    throw error;
  });
  const patience = new AbortController();
  const promptsDue = declared.prompts
    ? fetchAll(connection, "prompts", patience.signal, warnings).catch((error) => {
        warnings.push(`Its prompts could not be listed: ${messageOf(error)}`);
        return none;
      })
    : Promise.resolve(none);
  await toolsDue
    .then(() => within(PROMPTS_SECONDS * 1000, promptsDue))
    .finally(() => patience.abort(new Error(`no answer came within ${PROMPTS_SECONDS} s.`)));
  const [listed, prompts] = await Promise.all([toolsDue, promptsDue]);
  const shown = listed.items.filter((tool) => {
    // A listing is walked and serialized whole, so one such entry would overflow the stack for all.
    const fault = isTooDeep(tool) ? "its definition is nested too deeply" : client.headerFault(tool);
    if (fault) {
      const name = isNamed(tool) ? JSON.stringify(clip(tool.name, 100)) : "without a name";
      warnings.push(clip(`The tool ${name} is left out: ${fault}`, 500));
    }
    return !fault;
  });
  const tools = new Map<string, JsonObject>();
  for (const tool of shown) if (isNamed(tool) && !tools.has(tool.name)) tools.set(tool.name, tool);
  const added = declared.resources ? resourceTools((name) => tools.has(name)) : [];
  for (const { definition } of added) tools.set(definition.name, definition);
  const instructions = client.getInstructions();
  // In the older protocol a list has no time to live. In the newer, none means 0.
  const ttlMs = listed.ttlMs ?? (connection.modern ? 0 : Number.POSITIVE_INFINITY);
  return {
    listing: {
      tools: [...shown, ...added.map(({ definition }) => definition)],
      prompts: prompts.items.filter(isNamed).map(toPrompt),
      protocol: client.getNegotiatedProtocolVersion(),
      ...(instructions && { instructions }),
      ...(warnings.length > 0 && { warnings }),
    },
    tools,
    resourceTools: added,
    expires: ttlMs > 0 ? performance.now() + ttlMs : Number.POSITIVE_INFINITY,
    dueFrom: ttlMs > 0 ? Number.POSITIVE_INFINITY : performance.now() + SHARED_MS,
  };
}

async function fetchAll(
  connection: Connection,
  kind: "tools" | "prompts",
  signal: AbortSignal,
  warnings: string[],
) {
  const items: unknown[] = [];
  const cursors = new Set<string>();
  const names = new Set<string>();
  let idlePages = 0;
  for (let params = {}; ; ) {
    const { [kind]: page, nextCursor, ttlMs } = await connection.request(`${kind}/list`, params, { signal });
    // Go's encoder writes an empty list as null.
    const found = page ?? [];
    if (!Array.isArray(found)) throw new Error(`The server's list of ${kind} is not a list.`);
    const known = items.length;
    for (const item of found) if (!isNamed(item) || !names.has(item.name)) items.push(item);
    if (items.length > MAX_ITEMS) {
      throw new Error(
        `The server lists more than ${MAX_ITEMS.toLocaleString("en")} ${kind}, which is the limit.`,
      );
    }
    const done = { items, ttlMs: typeof ttlMs === "number" ? ttlMs : undefined };
    // An empty cursor is a real one, but some servers mean "no more" by it, and then start over.
    if (typeof nextCursor !== "string") return done;
    if (cursors.has("") && (nextCursor === "" || (isNamed(found[0]) && names.has(found[0].name))))
      return done;
    for (const item of found) if (isNamed(item)) names.add(item.name);
    if (items.length === known) idlePages++;
    if (cursors.has(nextCursor) || cursors.size >= MAX_PAGES || idlePages > MAX_IDLE_PAGES) {
      warnings.push(
        `Its list of ${kind} never ends: page ${cursors.size + 1} points to yet another. The ${items.length} found so far are used, and there may be more.`,
      );
      return done;
    }
    cursors.add(nextCursor);
    params = { cursor: nextCursor };
  }
}

function isNamed(value: unknown): value is JsonObject & { name: string } {
  return isObject(value) && typeof value.name === "string";
}

function toPrompt(prompt: JsonObject & { name: string }): PromptInfo {
  const described = ({ name, description }: JsonObject & { name: string }) => ({
    name,
    ...(typeof description === "string" && { description }),
  });
  const given = Array.isArray(prompt.arguments) ? prompt.arguments.filter(isNamed) : [];
  return {
    ...described(prompt),
    arguments: given.map((argument) => ({ ...described(argument), required: argument.required === true })),
  };
}
