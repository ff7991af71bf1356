// A model that makes whatever call its message spells out.
import { textOf, use } from "../support/api/vitest.ts";

/** Makes the call that the message spells out as JSON, and answers with its result. */
export function obedient({ messages }) {
  const last = messages.at(-1);
  const [result] = last.content;
  return result.type === "tool_result" ? textOf(result) : use(...JSON.parse(textOf(last)));
}

export const order = (...call) => JSON.stringify(call);

/** One message, in a session of its own. */
export async function as(agent, options, message, more?) {
  const session = await agent.session(options);
  return session.send(message, more).finally(() => session.close());
}
