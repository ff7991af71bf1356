// Puts a message or an error on the wire, whole or as a stream, with any scripted fault.
import { errorBody } from "./refusal.ts";
import { payloadOf } from "./reply.ts";

const OVERLOADED = { status: 529, message: "Overloaded" };
const JSON_TYPE = { "content-type": "application/json" };

const event = (data) => `event: ${data.type}\ndata: ${JSON.stringify(data)}\n\n`;

export function sendJson(response, value, status = 200, headers = {}) {
  response
    .writeHead(status, { ...JSON_TYPE, "request-id": "req_standin", ...headers })
    .end(JSON.stringify(value));
}

export const sendError = (response, error) =>
  sendJson(response, errorBody(error), error.status, error.headers);

function halves(payload) {
  let middle = Math.ceil(payload.length / 2);
  if (payload.codePointAt(middle - 1) > 0xffff) middle++;
  return [payload.slice(0, middle), payload.slice(middle)];
}

function blockEvents({ cutJson, ...block }, index, fault) {
  const payload = payloadOf({ ...block, cutJson });
  let pieces = payload === undefined ? [] : halves(payload);
  let [start, deltas] = [block, []];
  if (block.type === "text") {
    start = { type: "text", text: "" };
    deltas = pieces.map((text) => ({ type: "text_delta", text }));
    for (const citation of block.citations ?? []) deltas.push({ type: "citations_delta", citation });
  } else if (block.type === "thinking") {
    start = { ...block, thinking: "", signature: "" };
    deltas = pieces.map((thinking) => ({ type: "thinking_delta", thinking }));
    deltas.push({ type: "signature_delta", signature: block.signature });
  } else if (block.input) {
    if (fault === "cut-json") pieces = [pieces[0]];
    if (fault === "bad-json") pieces = ['{"a": 1', ' "b" :: 2}'];
    start = { ...block, input: {} };
    deltas = pieces.map((json) => ({ type: "input_json_delta", partial_json: json }));
  }
  return [
    { type: "content_block_start", index, content_block: start },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
}

/** The stream in two parts, split after the first delta of the last block: where faults strike. */
function streamOf(
  { content, stop_reason, stop_sequence, stop_details, container, usage, ...message },
  fault,
) {
  const lastCall = content.findLastIndex((block) => block.input);
  const blocks = content.map((block, i) => blockEvents(block, i, i === lastCall ? fault : undefined));
  const last = blocks.pop() ?? [];
  const { cache_creation: _, ...totals } = usage;
  const early = { ...usage, output_tokens: Math.min(1, usage.output_tokens), server_tool_use: null };
  const empty = { content: [], stop_reason: null, stop_sequence: null, stop_details: null, usage: early };
  return [
    [
      { type: "message_start", message: { ...message, ...empty } },
      { type: "ping" },
      ...blocks.flat(),
      ...last.slice(0, 2),
    ],
    [
      ...last.slice(2),
      {
        type: "message_delta",
        delta: { stop_reason, stop_sequence, stop_details, container },
        usage: totals,
      },
      { type: "message_stop" },
    ],
  ].map((events) => events.map(event).join(""));
}

export function sendMessage(response, message, streaming, fault) {
  if (!streaming && fault === "error") return sendError(response, OVERLOADED);
  const [head, tail] = streaming
    ? streamOf(message, fault)
    : halves(
        JSON.stringify({ ...message, content: message.content.map(({ cutJson: _, ...block }) => block) }),
      );
  const type = streaming ? { "content-type": "text/event-stream" } : JSON_TYPE;
  response.writeHead(200, { ...type, "request-id": "req_standin" });

  if (fault === "stall") return response.write(head);
  if (fault === "drop") return response.write(head, () => response.socket?.end());
  if (fault === "eof") return response.end(head);
  if (fault === "error") return response.end(head + event(errorBody(OVERLOADED)));
  if (fault === "unknown-event" && streaming) return response.end(head + event({ type: "novelty" }) + tail);
  // With no call whose input could be spoiled, the JSON around the content is.
  if (fault?.endsWith("-json") && !(streaming && message.content.some((block) => block.input))) {
    return response.end(`${head}event: content_block_delta\ndata: {"type":\n\n${tail}`);
  }
  response.end(head + tail);
}
