// An agent in this process, talking to a stand-in through the real SDK.
import { onTestFinished } from "vitest";
import { createAgent } from "../../src/index.ts";
import { resultsOf, standIn, textOf } from "./api/vitest.ts";
import { folder } from "./folder.ts";

/** Allows every tool unless `config` says otherwise. `options.api` goes to the stand-in, the rest to the agent. */
export async function agentWith(script, config = {}, { api: apiOptions = undefined, ...options } = {}) {
  const api = await standIn(script, apiOptions);
  Object.assign(process.env, api.env);
  const events = [];
  const agent = createAgent(
    { permissions: { allow: Object.keys(config.mcpServers ?? {}).map((name) => `${name}.*`) }, ...config },
    { dir: folder(), onEvent: (event) => events.push(event), ...options },
  );
  onTestFinished(() => agent.close());
  const of = (type) => events.filter((event) => event.type === type);
  return { agent, api, events, of, results: (index = -1) => resultsIn(api.requests.at(index)) };
}

/** The latest tool results in a request. */
export function resultsIn(body) {
  return resultsOf(body).map((result) => ({
    text: textOf(result),
    isError: result.is_error === true,
    content: result.content,
  }));
}
