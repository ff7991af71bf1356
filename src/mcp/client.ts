// The SDK's client, with one more method that hands a result over unchecked: the SDK would refuse a whole list
// for one bad tool. Two private members have no public way, so package.json pins the SDK's version.
import {
  Client,
  type JSONRPCNotification,
  type JSONRPCResponse,
  type MessageExtraInfo,
  type RequestOptions,
  type StandardSchemaV1,
  type Tool,
  type Transport,
} from "@modelcontextprotocol/client";
import { version } from "../../package.json";
import { messageOf } from "../core/errors.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { callsOnly } from "../tracing/mcp-spans.ts";

type ClientOptions = NonNullable<ConstructorParameters<typeof Client>[1]>;

/** Passes as the result of any method that we use, and carries the real one past the SDK's checks. */
const COVER = {
  resultType: "complete",
  ttlMs: 0,
  cacheScope: "private",
  content: [],
  contents: [],
  messages: [],
  prompts: [],
  resources: [],
  resourceTemplates: [],
  tools: [],
};

const UNCHECKED: StandardSchemaV1<unknown, JsonObject> = {
  "~standard": { version: 1, vendor: "toolhelm", validate: (value) => ({ value: value as JsonObject }) },
};

/** A request of `raw` is known by a callback of its own, which the SDK passes on to the transport. */
const claims = new WeakMap<object, (id: number) => void>();

interface RawOptions extends RequestOptions {
  /** Told of the request's id just before it is sent. */
  onSend?: (id: number) => void;
}

export class RawClient extends Client {
  /** Told of every reply, also one that comes after its request was given up. */
  onreply?: (response: JSONRPCResponse) => void;
  readonly #warnings: string[];
  /** The ids of the requests that `raw` waits for. */
  readonly #rawIds = new Set<number>();

  constructor(options: ClientOptions) {
    const warnings: string[] = [];
    // The default logger prints.
    const logger = { warn: (text: unknown) => void warnings.splice(0, 1, String(text)) };
    super({ name: "toolhelm", version }, { ...options, logger });
    this.#warnings = warnings;
    // biome-ignore lint/complexity/useLiteralKeys: the SDK has no option for what its spans hold.
    if (options.openTelemetry) this["_instrumentation"] = callsOnly(this["_instrumentation"]);
  }

  override connect(transport: Transport, options?: RequestOptions): Promise<void> {
    const send = transport.send.bind(transport);
    // The SDK chooses a request's id, and tells only the transport.
    transport.send = (message, sending) => {
      const claim = sending?.onresumptiontoken && claims.get(sending.onresumptiontoken);
      if (claim && "id" in message) claim(Number(message.id));
      return send(message, sending);
    };
    return super.connect(transport, options);
  }

  /** With `tool`, the arguments that it marks are mirrored into HTTP headers. */
  async raw(
    method: string,
    params: JsonObject,
    { onSend, ...options }: RawOptions,
    tool?: JsonObject,
  ): Promise<JsonObject> {
    const name = String(params.name);
    const marked = { ...options, onresumptiontoken: () => {} };
    const ids: number[] = [];
    claims.set(marked.onresumptiontoken, (id) => {
      ids.push(id);
      this.#rawIds.add(id);
      onSend?.(id);
    });
    try {
      const cover = tool
        ? await this.callTool(
            { ...params, name },
            { ...marked, toolDefinition: { name, inputSchema: tool.inputSchema as Tool["inputSchema"] } },
          )
        : await this.request({ method, params }, UNCHECKED, marked);
      return cover.raw as JsonObject;
    } finally {
      for (const id of ids) this.#rawIds.delete(id);
    }
  }

  /** Why the protocol says to hide this tool, if it does. */
  headerFault(tool: unknown): string | undefined {
    if (!isObject(tool)) return undefined;
    const page = { tools: [tool] };
    try {
      // biome-ignore lint/complexity/useLiteralKeys: the SDK offers this check only on lists that it has parsed.
      this["_excludeInvalidXMcpHeaderTools"](page);
    } catch (error) {
      return `its schema cannot be read (${messageOf(error)})`;
    }
    return page.tools.length ? undefined : this.#warnings.pop()?.replace(/^.*? from tools\/list: /s, "");
  }

  /** Many serializers write null for what is absent, and the SDK would ignore progress with a null total. */
  protected override _onnotification(notice: JSONRPCNotification, extra?: MessageExtraInfo): void {
    const given = Object.entries(notice.params ?? {}).filter(([, value]) => value !== null);
    super._onnotification({ ...notice, params: Object.fromEntries(given) }, extra);
  }

  protected override _onresponse(response: JSONRPCResponse): void {
    this.onreply?.(response);
    if (!("result" in response)) {
      super._onresponse(response);
      return;
    }
    const raw = response.result;
    if (this.#rawIds.has(Number(response.id)))
      super._onresponse({ ...response, result: { ...COVER, isError: raw.isError === true, raw } });
    else super._onresponse(this.getProtocolEra() ? response : { ...response, result: greeting(raw) });
  }
}

/** The parts of an `initialize` result that we use, so that a null or a gap elsewhere does not fail it. */
function greeting({ protocolVersion, capabilities, instructions }: JsonObject): JsonObject {
  const declared = ["tools", "prompts", "resources"].filter(
    (name) => isObject(capabilities) && capabilities[name],
  );
  return {
    protocolVersion: String(protocolVersion),
    capabilities: Object.fromEntries(declared.map((name) => [name, {}])),
    serverInfo: { name: "", version: "" },
    ...(typeof instructions === "string" && { instructions }),
  };
}
