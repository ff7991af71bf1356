// An OTLP receiver on loopback.
import { buffer } from "node:stream/consumers";
import { listen } from "../support/servers/index.ts";

const plain = (attributes = []) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

/** `env` sends JSON to it. `spans()` reads what came; `posts` holds each request as it was. */
export async function collector() {
  const posts = [];
  const { origin } = await listen(async (request, response) => {
    posts.push({ path: request.url, headers: request.headers, body: await buffer(request) });
    response.end();
  });
  const spans = () =>
    posts
      .flatMap(({ body }) => JSON.parse(body).resourceSpans)
      .flatMap(({ resource, scopeSpans }) =>
        scopeSpans.flatMap(({ scope, spans }) =>
          spans.map((span) => ({
            ...span,
            scope: scope.name,
            resource: plain(resource.attributes),
            attributes: plain(span.attributes),
          })),
        ),
      );
  /** The spans' names in the order that they began, each indented under its parent. */
  const tree = () => {
    const all = spans().sort((a, b) => Number(BigInt(a.startTimeUnixNano) - BigInt(b.startTimeUnixNano)));
    const parentOf = (span) => all.find(({ spanId }) => spanId === span.parentSpanId);
    const below = (parent, indent) =>
      all
        .filter((span) => parentOf(span) === parent)
        .flatMap((span) => [indent + span.name.replace(/ f-\w+$/, ""), ...below(span, `${indent}  `)]);
    return below(undefined, "");
  };
  return {
    posts,
    spans,
    tree,
    named: (start) => spans().find(({ name }) => name.startsWith(start)),
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: origin, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" },
  };
}
