// The files as they will be once some calls have run. Nothing on the disk is changed.
import { join, sep } from "node:path";
import { setImmediate as tick } from "node:timers/promises";
import { type ToolContext, z } from "toolhelm/server";
import { type Entry, FOLDER } from "../../src/undo/steps.ts";
import { View } from "../../src/undo/view.ts";
import { deleteInput } from "./delete.ts";
import { edited, editInput } from "./edit.ts";
import { missing, wholeText } from "./open.ts";
import { Reach } from "./reach.ts";
import { isHidden, movable, readable, writable } from "./scope.ts";
import { requireFree, targetOf, transferInput } from "./transfer.ts";
import { writeInput } from "./write.ts";

const textChange = z.union([
  z.object({ tool: z.literal("write"), args: writeInput }),
  z.object({ tool: z.literal("edit"), args: editInput }),
]);
const transfer = z.object({ tool: z.enum(["move", "copy"]), args: transferInput });
export const change = z.union([
  textChange,
  transfer,
  z.object({ tool: z.literal("delete"), args: deleteInput }),
]);
export type TextChange = z.output<typeof textChange>;
export type TransferChange = z.output<typeof transfer>;

export class Forecast {
  readonly view = new View();
  readonly #context: ToolContext;
  readonly #reach: Reach;
  /** Of the files that exist only here. */
  readonly #texts = new Map<Entry, string>();
  readonly #changed: string[] = [];

  constructor(context: ToolContext) {
    [this.#context, this.#reach] = [context, new Reach(context, "content")];
  }

  /** Throws, and changes nothing, where the call would fail. */
  async apply(call: z.output<typeof change>): Promise<void> {
    const { view } = this;
    if (call.tool === "write" || call.tool === "edit") {
      const real = writable(call.args.path);
      const text = await this.textAfter(call, real);
      const entry: Entry = { ...FOLDER, kind: "file", size: Buffer.byteLength(text) };
      this.#texts.set(entry, text);
      view.put(real, entry);
      this.#changed.push(real);
    } else if (call.tool === "delete") {
      const real = movable(call.args.path);
      if (!call.args.recursive && view.namesIn(real).length > 0) throw new Error("It is not empty.");
      view.put(real, undefined);
      this.#changed.push(real);
    } else {
      const [source, target] = this.endsOf(call);
      view[call.tool](source, target);
      this.#changed.push(...(call.tool === "move" ? [source, target] : [target]));
    }
  }

  isChanged(path: string): boolean {
    return this.#changed.some((one) => (path + sep).startsWith(one + sep));
  }

  existing(path: string): Entry {
    const entry = this.view.at(path)?.entry;
    if (entry) return entry;
    throw missing(path);
  }

  endsOf({ tool, args }: TransferChange): [source: string, target: string] {
    const source = tool === "move" ? movable(args.from) : readable(args.from);
    const isFolder = this.existing(source).kind === "folder";
    const target = targetOf(args, source, isFolder, "put");
    requireFree(args, [source, target], isFolder, this.view.at(target)?.entry);
    return [source, target];
  }

  mayRead(path: string): boolean {
    const { source = path } = this.view.at(path) ?? {};
    return [path, source].every((one) => !isHidden(one) && this.#reach.mayRead(one));
  }

  /** Throws for a file that is large, or not text. */
  async textOf(path: string): Promise<string> {
    const written = this.#texts.get(this.existing(path));
    const { source = path } = this.view.at(path) ?? {};
    return written ?? String(await wholeText(source, this.#reach, this.#context.signal));
  }

  async textAfter({ tool, args }: TextChange, real: string): Promise<string> {
    if (tool === "write") return args.content;
    if (!this.mayRead(real)) throw new Error("It is out of reach.");
    return (await edited(await this.textOf(real), args, this.#reach.opens(real))).text;
  }

  /** At any depth. */
  async filesIn(folder: string): Promise<string[]> {
    const [files, pending]: [string[], string[]] = [[], [folder]];
    for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
      await tick();
      this.#context.signal.throwIfAborted();
      for (const path of this.view.namesIn(next).map((name) => join(next, name)))
        (this.existing(path).kind === "folder" ? pending : files).push(path);
    }
    return files.sort();
  }
}
