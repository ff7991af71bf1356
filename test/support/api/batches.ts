// The Message Batches API. Each entry goes through the same checks, script and cache as a request of its own.
import { newId } from "./blocks.ts";
import { checkFields, errorBody, Refusal, refuse } from "./refusal.ts";
import { parseBody } from "./request.ts";
import { sendError, sendJson } from "./wire.ts";

const DAY_MS = 86_400_000;
const NONE = { processing: 0, succeeded: 0, errored: 0, canceled: 0, expired: 0 };
const ROUTE = /^\/v1\/messages\/batches(?:\/([\w-]+)(\/results)?)?$/;

export const isBatchRoute = (url) => ROUTE.test(url.split("?")[0]);

function readRequests(bytes) {
  const body = parseBody(bytes, 256_000_000);
  checkFields(body, { requests: "list" }, "");
  const { requests } = body;
  if (requests.length < 1 || requests.length > 100_000)
    refuse("requests: List should have 1 to 100000 items");
  for (const [i, request] of requests.entries()) {
    checkFields(request, { custom_id: "string", params: "dictionary" }, `requests.${i}`);
    if (!/^[a-zA-Z0-9_-]{1,64}$/.test(request.custom_id))
      refuse(`requests.${i}.custom_id: String should match pattern '^[a-zA-Z0-9_-]{1,64}$'`);
  }
  if (new Set(requests.map(({ custom_id }) => custom_id)).size < requests.length)
    refuse("requests: `custom_id`s must be unique within a batch");
  return requests;
}

/** A call's `cutJson` goes out as it is written, if it is whole. */
function lineOf(custom_id, result) {
  const raw = [];
  const json = JSON.stringify({ custom_id, result }, (_, value) => {
    if (value?.cutJson === undefined) return value;
    const { cutJson, ...block } = value;
    return result.message.stop_reason === "tool_use"
      ? { ...block, input: `@raw${raw.push(cutJson)}` }
      : block;
  });
  return `${json.replace(/"@raw(\d+)"/g, (_, n) => raw[n - 1])}\n`;
}

/**
 * `answer(params, headers)` gives `{ message }` or `{ error }`. `onBatch(stage, batch)` is awaited at "upload" (the
 * body has come), "accept" (the batch exists, and the client has not heard), "process", "poll" and "results". It may
 * give an HTTP error, or "drop"; at "process", a function that gives some entries the fate "expired" or "canceled".
 */
export function createBatches(answer, onBatch, log) {
  const find = (id) => log.batches.find((batch) => batch.id === id);
  const view = ({ id, createdAt, count, counts, archived }, host) => ({
    id,
    type: "message_batch",
    processing_status: counts ? "ended" : "in_progress",
    request_counts: counts ?? { ...NONE, processing: count },
    created_at: new Date(createdAt).toISOString(),
    expires_at: new Date(createdAt + DAY_MS).toISOString(),
    ended_at: counts ? new Date().toISOString() : null,
    cancel_initiated_at: null,
    archived_at: archived ? new Date().toISOString() : null,
    results_url: counts ? `http://${host}/v1/messages/batches/${id}/results` : null,
  });

  async function resultOf(params, headers) {
    try {
      if (params.stream || params.speed) refuse("`stream` and `speed` are not supported in a batch");
      if (params.max_tokens === 0) refuse("max_tokens: must be at least 1 in a batch");
      const { message, error } = await answer(params, headers);
      if (error) return { type: "errored", error: errorBody(error) };
      return {
        type: "succeeded",
        message: { ...message, usage: { ...message.usage, service_tier: "batch" } },
      };
    } catch (error) {
      const { answer } =
        error instanceof Refusal ? error : new Refusal(`the stand-in failed: ${error.stack}`);
      log.refused.push(answer.message);
      return { type: "errored", error: errorBody(answer) };
    }
  }

  async function work(batch, requests, headers) {
    const fateOf = await onBatch("process", batch);
    const [counts, lines] = [{ ...NONE }, []];
    for (const { custom_id, params } of requests) {
      const type = typeof fateOf === "function" && fateOf(params);
      const result = type ? { type } : await resultOf(params, headers);
      counts[result.type]++;
      lines.push(lineOf(custom_id, result));
    }
    // Results come in any order.
    Object.assign(batch, { counts, results: lines.reverse().join("") });
  }

  return async (bytes, { method, url, headers }, response) => {
    if (!headers["anthropic-version"]) refuse("anthropic-version: header is required");
    const { pathname, searchParams } = new URL(url, "http://stand-in");
    const [, id, results] = ROUTE.exec(pathname);
    /** Whether the test has answered in the API's place. */
    const upset = async (stage, batch) => {
      const fault = await onBatch(stage, batch);
      if (fault === "drop") response.socket?.destroy();
      else if (fault?.status) sendError(response, fault);
      return fault === "drop" || fault?.status;
    };

    if (method === "POST" && !id) {
      if (headers["content-type"] !== "application/json") refuse("content-type: must be application/json");
      const requests = readRequests(bytes);
      const batch = { id: newId("msgbatch"), count: requests.length, body: bytes };
      if (await upset("upload", batch)) return;
      log.batches.push(Object.assign(batch, { createdAt: Date.now() }));
      void work(batch, requests, headers);
      if (!(await upset("accept", batch))) sendJson(response, view(batch, headers.host));
    } else if (method !== "GET") {
      refuse("Method not allowed", { status: 405 });
    } else if (!id) {
      const limit = Number(searchParams.get("limit") ?? 20);
      if (!(limit >= 1 && limit <= 1000)) refuse("limit: Input should be from 1 to 1000");
      const all = log.batches.toReversed();
      const from = all.indexOf(find(searchParams.get("after_id"))) + 1;
      const data = all.slice(from, from + limit).map((batch) => view(batch, headers.host));
      const [first_id, last_id] = [data[0]?.id ?? null, data.at(-1)?.id ?? null];
      sendJson(response, { data, has_more: from + limit < all.length, first_id, last_id });
    } else {
      const batch = find(id);
      if (!batch) return sendError(response, { status: 404, message: `No message batch ${id}` });
      if (await upset(results ? "results" : "poll", batch)) return;
      if (!results) return sendJson(response, view(batch, headers.host));
      if (!batch.counts || batch.archived) refuse(`Message batch ${id} has no results to give`);
      response.writeHead(200, { "content-type": "application/x-jsonl" }).end(batch.results);
    }
  };
}
