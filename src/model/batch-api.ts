// The calls of the Message Batches API. Each is one attempt, and throws what the SDK throws.
import type { BaseAnthropic } from "@anthropic-ai/sdk/client";
import type { Batches, MessageBatch } from "@anthropic-ai/sdk/resources/messages/batches";
import { abortable } from "../platform/abort.ts";
import { LineSplitter } from "../platform/lines.ts";

const IDLE_MS = 60_000;
export const UPLOAD_MS = 1_800_000;

/** A place in the workspace's list of batches, by the API's own clock. */
export type Mark = Pick<MessageBatch, "id" | "created_at">;

export type BatchApi = ReturnType<typeof batchApi>;

export function batchApi(base: BaseAnthropic, batches: Batches) {
  const once = (signal: AbortSignal) => ({ signal, maxRetries: 0, timeout: IDLE_MS });
  return {
    /** `body` is the request's JSON. The API takes no idempotency key, so a blind retry could pay twice. */
    create(body: Buffer, headers: Record<string, string>, signal: AbortSignal): Promise<MessageBatch> {
      const options = { ...once(signal), timeout: UPLOAD_MS, body };
      return batches.create(
        { requests: [] },
        { ...options, headers: { ...headers, "content-type": "application/json" } },
      );
    },

    retrieve: (id: string, signal: AbortSignal): Promise<MessageBatch> =>
      batches.retrieve(id, {}, once(signal)),

    async newest(signal: AbortSignal): Promise<Mark | undefined> {
      const [first] = (await batches.list({ limit: 1 }, once(signal))).data;
      return first && { id: first.id, created_at: first.created_at };
    },

    async after(mark: Mark | undefined, signal: AbortSignal): Promise<MessageBatch[]> {
      const later: MessageBatch[] = [];
      for await (const batch of batches.list({ limit: 100 }, once(signal))) {
        if (mark && (batch.id === mark.id || Date.parse(batch.created_at) < Date.parse(mark.created_at)))
          break;
        later.push(batch);
      }
      return later;
    },

    /** As lines of JSON. The SDK's own reader would round long integers, and take the key to any `results_url`. */
    async *results(id: string, signal: AbortSignal): AsyncGenerator<string> {
      const done = new AbortController();
      try {
        const { body } = await base
          .get(`/v1/messages/batches/${encodeURIComponent(id)}/results`, {
            ...once(AbortSignal.any([signal, done.signal])),
            headers: { accept: "application/binary" },
          })
          .asResponse();
        const chunks = (body as unknown as AsyncIterable<Uint8Array>)[Symbol.asyncIterator]();
        const splitter = new LineSplitter();
        for (;;) {
          const chunk = await abortable(chunks.next(), AbortSignal.timeout(IDLE_MS));
          signal.throwIfAborted();
          const lines = chunk.done ? [splitter.takeRest()] : splitter.write(Buffer.from(chunk.value));
          for (const line of lines) if (line.length > 1) yield line.toString();
          if (chunk.done) return;
        }
      } finally {
        done.abort();
      }
    },
  };
}
