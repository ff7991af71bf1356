// Assertions on which tools were called, and with what.
import { sep } from "node:path";
import type { Config } from "../../../config/types.ts";
import type { Fact } from "../../../core/facts.ts";
import { History } from "../../../core/history.ts";
import { isObject, type JsonObject, rounded, stringifyExact } from "../../../core/json.ts";
import { clip, didYouMean, matchesGlob, plural, realName } from "../../../core/text.ts";
import { HOST_TOOLS } from "../../../host-tools/registry.ts";
import type { Catalog } from "../../../mcp/catalog.ts";
import type { CallCheck, Expectation } from "../schema.ts";
import type { Suite } from "../suite.ts";

export interface MadeCall {
  tool: string;
  args: JsonObject;
  status: string;
}

/** Every call that was attempted: by the model, by its code, or on Anthropic's side. */
export async function callsIn(facts: AsyncIterable<Fact>): Promise<MadeCall[]> {
  const history = new History();
  const made: MadeCall[] = [];
  const argsOf = (input: unknown) => (isObject(input) ? input : {});
  for await (const fact of facts) {
    history.add(fact);
    if (fact.type === "result") {
      const args = fact.args ?? history.conversation.records.get(fact.id)?.intent?.args ?? {};
      made.push({ tool: fact.tool, args, status: fact.status });
    }
    for (const block of fact.type === "reply" ? fact.content : []) {
      if (block.type === "server_tool_use")
        made.push({ tool: block.name, args: argsOf(block.input), status: "ok" });
    }
  }
  // A pause holds up the whole round.
  for (const { name, input } of history.conversation.open) {
    const source = history.tools.get(name)?.source;
    made.push({ tool: source ? realName(source) : name, args: argsOf(input), status: "pending" });
  }
  return made;
}

export function checkCalls({ called = [], notCalled = [] }: Expectation, made: MadeCall[], project: string) {
  const like = ({ tool, args = {} }: CallCheck) =>
    made.filter((call) => matchesGlob(tool, call.tool) && fits(args, rounded(call.args), project));
  const name = ({ tool, args }: CallCheck) => (args ? `${tool} ${JSON.stringify(args)}` : tool);
  const missed = called.flatMap((check) => {
    const { times, status = "ok" } = check;
    const count = like(check).filter((call) => call.status === status).length;
    if (times === undefined ? count > 0 : count === times) return [];
    const near = like({ tool: check.tool });
    const wanted = `Expected ${times ? plural(times, "call") : "a call"} of ${name(check)} with status ${status}`;
    return `${wanted}, and found ${count}. The run made ${listed(near.length > 0 ? near : made)}.`;
  });
  const forbidden = notCalled.flatMap((check) => {
    const found = like(check).filter((call) => call.status === (check.status ?? call.status));
    return found.length > 0 ? `Expected no call of ${name(check)}. The run made ${listed(found)}.` : [];
  });
  return [...missed, ...forbidden];
}

function listed(calls: MadeCall[]): string {
  const shown = calls
    .slice(0, 5)
    .map(({ tool, args, status }) => `${tool} ${clip(stringifyExact(args), 150)} (${status})`);
  return [...shown, ...(calls.length > 5 ? [`${calls.length - 5} more`] : [])].join(", ") || "no calls";
}

/** An object needs only the keys that are given. In text, * matches anything, and a path may be spelt in full. */
function fits(wanted: unknown, value: unknown, project: string): boolean {
  if (typeof wanted === "string" && typeof value === "string") {
    const short = (text: string) => text.replace(project + sep, "").replace(/^(\.\/)+/, "");
    return matchesGlob(wanted, value) || matchesGlob(short(wanted), short(value));
  }
  if (Array.isArray(wanted) && Array.isArray(value))
    return wanted.length === value.length && wanted.every((item, i) => fits(item, value[i], project));
  if (isObject(wanted) && isObject(value))
    return Object.entries(wanted).every(([key, item]) => fits(item, value[key], project));
  return wanted === value;
}

/** Reports each assertion on a tool or an argument that does not exist, which could never fail or never pass. */
export function vetCalls({ cases, document }: Suite, config: Config, catalog: Catalog): void {
  const schemas = new Map<string, unknown>([
    ...catalog.tools.map((tool) => [tool.id, tool.original.inputSchema] as const),
    ...HOST_TOOLS.map(({ definition: tool }) => [tool.name, tool.input_schema] as const),
    ...config.serverTools.map((tool) => [tool.name, undefined] as const),
  ]);
  for (const one of cases) {
    for (const kind of ["called", "notCalled"] as const) {
      for (const [index, { tool, args = {}, times }] of (one.expect[kind] ?? []).entries()) {
        const report = (text: string) => document.report([...one.at, "expect", kind, index], text);
        if (kind === "notCalled" && times) report('"times" belongs under "called".');
        const found = [...schemas].filter(([name]) => matchesGlob(tool, name));
        if (found.length === 0) {
          report(
            `There is no tool ${tool}.${didYouMean(tool, schemas.keys())} \`toolhelm tools\` lists them.`,
          );
          continue;
        }
        const lists = found.map(([, schema]) => argumentsOf(schema));
        if (lists.includes(undefined)) continue;
        const known = lists.flatMap((names) => names ?? []);
        for (const key of Object.keys(args).filter((name) => !known.includes(name)))
          report(`${tool} has no argument "${key}".${didYouMean(key, known)}`);
      }
    }
  }
}

/** Undefined if the schema does not simply list them. */
function argumentsOf(schema: unknown): string[] | undefined {
  if (!isObject(schema) || !isObject(schema.properties)) return undefined;
  const open = ["additionalProperties", "patternProperties", "anyOf", "oneOf", "allOf", "$ref"];
  return open.some((keyword) => schema[keyword]) ? undefined : Object.keys(schema.properties);
}
