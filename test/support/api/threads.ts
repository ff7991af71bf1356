// Server-side threads, which the SDK's tool runner uses: a request may hold only what is new.
import { refuse } from "./refusal.ts";

export function createThreads() {
  const held = new Map();
  return {
    /** The whole request that a threaded one stands for. */
    expand({ thread, ...body }, headers) {
      if (!headers["anthropic-beta"]?.includes("message-threads"))
        refuse("thread: Extra inputs are not permitted");
      if (thread.type === "create") return body;
      if (body.system || body.tools)
        refuse("thread: system and tools cannot be sent when a thread is continued");
      const before =
        held.get(thread.previous_message_id) ?? refuse("thread not found", { errorCode: "thread_not_found" });
      return { ...body, ...before, messages: [...before.messages, ...body.messages] };
    },
    hold(thread, { system, tools, messages }, { id, role, content }) {
      held.delete(thread.previous_message_id);
      held.set(id, { system, tools, messages: [...messages, { role, content }] });
    },
  };
}
