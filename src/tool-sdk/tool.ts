// What a tool is, and the values that it may return.
import type * as z from "zod";
import { DATA_KEY, NOTE_KEY } from "./builtin-call.ts";

// Registered symbols, so that a tool made by another installed copy of toolhelm is still recognised.
const TOOL = Symbol.for("toolhelm.tool");
const MEDIA = Symbol.for("toolhelm.media");

export interface ToolContext {
  /** Aborted when the caller cancels or goes away. */
  signal: AbortSignal;
  /** The request's `_meta`, such as its `traceparent`. */
  meta: Record<string, unknown>;
  /** Tells the caller how far the work is, which also holds off its timeout. `done` must grow. */
  progress(done: number, total?: number, message?: string): void;
}

export interface Tool<Input extends z.ZodType = z.ZodType, Output extends z.ZodType = z.ZodType> {
  /** What the model reads to decide when to call the tool. */
  description: string;
  /** A `z.object` of the arguments. Leave it out if there are none. */
  input?: Input;
  /** The shape of what `run` returns, checked on every call. */
  output?: Output;
  /** It changes nothing, so a trusted server's calls need no approval and may run side by side. */
  readOnly?: boolean;
  /** @internal For the host to call, and not the model. */
  unlisted?: boolean;
  run(args: z.output<Input>, context: ToolContext): z.input<Output> | Promise<z.input<Output>>;
}

export interface Media {
  bytes: Uint8Array;
  mimeType: string;
  uri: string;
}

/** Export the result from a module: the name of the export is the name of the tool. */
export function defineTool<Input extends z.ZodType = z.ZodObject, Output extends z.ZodType = z.ZodUnknown>(
  tool: Tool<Input, Output>,
): Tool<Input, Output> {
  if (typeof tool?.run !== "function") throw new TypeError("defineTool needs a run function.");
  return { ...tool, [TOOL]: true } as Tool<Input, Output>;
}

/** An image, a sound or a document for `run` to return, alone or in an array with strings. */
export function media(bytes: Uint8Array, mimeType: string, uri = "attachment:result"): Media {
  return { bytes, mimeType, uri, [MEDIA]: true } as Media;
}

/** For the built-in servers: a result, and what goes to the host beside it. */
export class WithMeta {
  readonly content: string | Media;
  readonly meta: Record<string, unknown>;

  constructor(content: string | Media, meta: Record<string, unknown>) {
    [this.content, this.meta] = [content, meta];
  }
}

/** A text for the model, and a value that only a script or the host gets. */
export const withData = (text: string, data: unknown) => new WithMeta(text, { [DATA_KEY]: data });

export const withNote = (content: string | Media, note: string) =>
  new WithMeta(content, { [NOTE_KEY]: note });

export function isTool(value: unknown): value is Tool {
  return Object.hasOwn(Object(value), TOOL);
}

export function isMedia(value: unknown): value is Media {
  return Object.hasOwn(Object(value), MEDIA);
}
