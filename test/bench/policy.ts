// The one scripted model that every host gets. A job's plan is a generator: it yields a reply and is
// given the next request. It acts only on what that request shows.
import { resultsOf, textOf, use } from "../support/api/index.ts";

/** Hosts join and clean the two names in their own ways. */
function findTool(body, { server, tool }) {
  const plain = (name) => name.replace(/^mcp_+/, "").replace(/[^a-zA-Z0-9]+/g, "_");
  return body.tools.find(({ name }) => plain(name) === plain(`${server}_${tool}`));
}

const isReferenced = (body, name) =>
  body.messages.some(
    ({ content }) =>
      Array.isArray(content) &&
      content.some(
        (block) => Array.isArray(block.content) && block.content.some((item) => item.tool_name === name),
      ),
  );

function loadedName(body, target) {
  const found = findTool(body, target);
  return found && (!found.defer_loading || isReferenced(body, found.name)) ? found.name : undefined;
}

export const offers = (body, name) => body.tools.some((tool) => tool.name === name);

/** Whether one line of the opening prompt names the tool with its server. Servers share bare names. */
function isListed({ system, messages, tools }, { server, tool }) {
  const opening = [
    system,
    messages.filter(({ role }) => role === "system"),
    messages[0],
    tools.filter((item) => !item.defer_loading),
  ];
  const lines = JSON.stringify(opening).split("\\n");
  return lines.some((line) => line.includes(server) && line.split(/__|[^\w-]+/).includes(tool));
}

/** By exact name if the prompt shows the name. If not, by its words first. */
function searchesFor(body, { server, tool }) {
  const [search, exact] = offers(body, "ToolSearch")
    ? ["ToolSearch", `select:mcp__${server}__${tool}`]
    : ["search_tools", `${server}__${tool}`];
  if (!offers(body, search)) return [];
  const queries = isListed(body, { server, tool })
    ? [exact]
    : [`${server} ${tool.replace(/[_-]/g, " ")}`, exact];
  return queries.map((query) => use(search, { query }));
}

class Model {
  /** The newest request. */
  body;
  names = new Map();

  constructor(body) {
    this.body = body;
  }

  /** Makes calls in one turn, and returns the text of each result. */
  *call(calls) {
    this.body = yield calls;
    const results = resultsOf(this.body);
    return calls.map(({ id, name }) => {
      const result = results.find((item) => item.tool_use_id === id);
      if (!result || result.is_error)
        throw new Error(`${name} failed: ${result ? textOf(result) : "no result"}`);
      return textOf(result);
    });
  }

  /** The host's name for a tool, after searching for it if it is deferred. */
  *load(target) {
    const key = `${target.server}.${target.tool}`;
    if (this.names.has(key)) return this.names.get(key);
    for (const search of searchesFor(this.body, target)) {
      if (!loadedName(this.body, target)) yield* this.call([search]);
    }
    const name = loadedName(this.body, target);
    if (!name) throw new Error(`The host does not offer ${key}.`);
    this.names.set(key, name);
    return name;
  }
}

/** A script for the stand-in that plays `plan(model)`, whose return value is the final answer. */
export function play(plan) {
  let steps: Generator | undefined;
  return (body) => {
    steps ??= plan(new Model(body));
    return steps.next(body).value;
  };
}
