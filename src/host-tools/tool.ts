// What one of the host's own tools is, and what it may use of the run that calls it.
import type { Tool } from "@anthropic-ai/sdk/resources/messages";
import type { FactBody } from "../core/facts.ts";
import type { History } from "../core/history.ts";
import type { JsonObject } from "../core/json.ts";
import type { Outcome } from "../core/outcomes.ts";
import type { KeptValue } from "../core/result-value.ts";
import type { Catalog } from "../mcp/catalog.ts";
import type { Sizes } from "./sizes.ts";

export interface HostTool<Input = never> {
  /** Every word here is paid for on every turn. */
  definition: Tool;
  /** Whether a new run gets it. `formatted` is whether the API holds its texts to an output schema. */
  offered?(run: { sizes: Sizes; formatted: boolean }): boolean;
  /** It is of no use until a text of the host's names it, so a small model is not shown it before. */
  onDemand?: boolean;
  /** It may call any server, so no other call runs beside it. */
  exclusive?: boolean;
  /** `input` fits the definition's schema. Undefined if the run is halted first. */
  run(input: Input, context: ToolContext): Promise<Outcome | undefined>;
}

export interface ToolContext {
  /** The call's own id. */
  id: string;
  history: History;
  sizes: Sizes;
  signal: AbortSignal;
  record(fact: FactBody): Promise<void>;
  /** The servers' tools as they are now. Undefined if the run is halted first. */
  catalog(): Promise<Catalog | undefined>;
  /** The whole text of an earlier result, or of a server's instructions. */
  textOf(id: string): Promise<string | undefined>;
  /** The same result as its tool gave it. */
  valueOfResult(id: string): Promise<KeptValue | undefined>;
  /** Puts on record that the call has begun, for a tool with effects. */
  begin(args: JsonObject): Promise<void>;
  /**
   * Calls a server's tool on this call's behalf, by the same path as the model's own calls. One with a `flaw` is
   * only put on record as invalid.
   */
  callServer(name: string, input: unknown, flaw?: string): Promise<Outcome & { value: KeptValue }>;
}
