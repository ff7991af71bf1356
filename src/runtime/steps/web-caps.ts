// The caps on the web tools. They are part of `tools`, so a change voids the cache and the model's thinking.
import { definitionsOf, nameOf } from "../../core/history.ts";
import { canonical } from "../../core/json.ts";
import { repaired } from "../../core/repair.ts";
import { plural } from "../../core/text.ts";
import type { ModelRequest } from "../../model/model.ts";
import { cappedAt, capsOf, type WebCaps, type WebTool, webToolsOf } from "../../model/web.ts";
import type { Run } from "./run.ts";

const LEAST: WebCaps = { uses: 1, pageTokens: 10_000 };
/** Of what is left at a conversation's start. The rest is room for it to grow under the same caps. */
const FIRST_SHARE = 1 / 3;

/** Uses give way first, and then the length of a page. Undefined if neither can. */
function lowered({ uses, pageTokens }: WebCaps): WebCaps | undefined {
  if (uses > LEAST.uses) return { uses: Math.min(uses - 1, Math.ceil(uses * 0.9)), pageTokens };
  if (pageTokens <= LEAST.pageTokens) return undefined;
  return { uses, pageTokens: Math.max(LEAST.pageTokens, Math.floor(pageTokens * 0.8)) };
}

/** The web tools that a request may have, best first, and the share of the dollars that their uses may take. */
export function webChoices({ history }: Run, request: ModelRequest): { choices: WebTool[][]; share: number } {
  if (webToolsOf(request.tools).length === 0) return { choices: [[]], share: 1 };
  const present = webToolsOf(history.definitions);
  if (history.state.midTurn) return { choices: [present], share: 1 };
  // Caps that must fall go all the way, so that they change only once.
  if (request.messages.some(({ role }) => role === "assistant"))
    return { choices: [present, present.map((tool) => cappedAt(LEAST, tool))], share: 1 };

  const own = webToolsOf(definitionsOf(history.setup?.tools ?? []));
  const choices = [own];
  for (let caps = lowered(capsOf(own)); caps; caps = lowered(caps)) {
    const next = caps;
    choices.push(own.map((tool) => cappedAt(next, tool)));
  }
  return { choices, share: FIRST_SHARE };
}

/** The request with these web tools, which the conversation keeps from here on. */
export async function withWebTools(run: Run, request: ModelRequest, web: WebTool[]): Promise<ModelRequest> {
  if (web.length === 0) return request;
  const differ = (tools: ModelRequest["tools"]) => canonical(webToolsOf(tools)) !== canonical(web);
  // A summary or a question on the answer is no part of the conversation.
  if (request.purpose === "reply" && differ(run.history.definitions)) {
    await run.record({ type: "tools", tools: web.map((it) => ({ name: nameOf(it), definition: it })) });
    const { uses, pageTokens } = capsOf(web);
    const pages = pageTokens > 0 ? `, and ${pageTokens} tokens of a page,` : "";
    run.notice(
      `The cost limit leaves room for ${plural(uses, "use")} of each web tool${pages} in a request.`,
    );
  }
  if (!differ(request.tools)) return request;
  return {
    ...request,
    tools: request.tools.map((tool) => web.find((it) => nameOf(it) === nameOf(tool)) ?? tool),
    messages: repaired(request.messages, { drop: "thinking" }),
    size: { ...request.size, atLeast: 0 },
  };
}
