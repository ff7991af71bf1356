// The SDK's client, changed to hand results over unchecked: it would refuse a whole list for one bad tool.
import {
  Client,
  type JSONRPCNotification,
  type JSONRPCResponse,
  type MessageExtraInfo,
  type RequestOptions,
  type StandardSchemaV1,
  type Tool,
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

export class RawClient extends Client {
  readonly #warnings: string[];

  constructor(options: ClientOptions) {
    const warnings: string[] = [];
    // The default logger prints.
    const logger = { warn: (text: unknown) => void warnings.splice(0, 1, String(text)) };
    super({ name: "toolhelm", version }, { ...options, logger });
    this.#warnings = warnings;
    // biome-ignore lint/complexity/useLiteralKeys: the SDK has no option for what its spans hold.
    if (options.openTelemetry) this["_instrumentation"] = callsOnly(this["_instrumentation"]);
  }

  /** With `tool`, the arguments that it marks are mirrored into HTTP headers. */
  async raw(
    method: string,
    params: JsonObject,
    options: RequestOptions,
    tool?: JsonObject,
  ): Promise<JsonObject> {
    const name = String(params.name);
    const cover = tool
      ? await this.callTool(
          { ...params, name },
          { ...options, toolDefinition: { name, inputSchema: tool.inputSchema as Tool["inputSchema"] } },
        )
      : await this.request({ method, params }, UNCHECKED, options);
    return cover.raw as JsonObject;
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
    // Subscriptions, whose ids are words, are the SDK's own business.
    if (!("result" in response) || !Number.isInteger(Number(response.id))) {
      super._onresponse(response);
      return;
    }
    const raw = response.result;
    const result = this.getProtocolEra() ? { ...COVER, isError: raw.isError === true, raw } : greeting(raw);
    super._onresponse({ ...response, result });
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
