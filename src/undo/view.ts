// The disk, with changes that stay in memory, so that a whole undo or a reply's calls can be rehearsed.
import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { haveSameBytes } from "./fingerprint.ts";
import { isScratch } from "./scratch.ts";
import { type Entry, entryAt, FOLDER, hashFile } from "./steps.ts";

interface Node {
  entry: Entry;
  /** Where it really is, unless it exists only in the view. */
  source?: string;
  /** Those that were looked up or changed. Undefined where there is nothing. */
  children: Map<string, Node | undefined>;
}

const nodeOf = (entry: Entry | undefined, source?: string): Node | undefined =>
  entry && { entry, source, children: new Map() };

const copyOf = (node: Node | undefined): Node | undefined =>
  node && { ...node, children: new Map([...node.children].map(([name, child]) => [name, copyOf(child)])) };

export class View {
  readonly #tops = new Map<string, Node | undefined>();

  at(path: string): Pick<Node, "entry" | "source"> | undefined {
    return this.#find(path);
  }

  /** Whether `path` holds what `entry` describes, or nothing if there is none. */
  async has(path: string, entry: Entry | undefined): Promise<boolean> {
    const node = this.#find(path);
    if (!node || !entry) return !node && !entry;
    const now = node.entry;
    if (now.kind !== entry.kind || now.target !== entry.target) return false;
    if (now.kind !== "file") return true;
    if (now.size !== entry.size || now.mode !== entry.mode) return false;
    // A time that undo has put back is exact to the microsecond.
    if (!entry.hash) return Math.abs(now.mtimeMs - entry.mtimeMs) < 0.01;
    now.hash ??= await hashFile(node.source ?? path);
    return now.hash === entry.hash;
  }

  async areTwins(a: string, b: string): Promise<boolean> {
    const [one, other] = [this.#find(a), this.#find(b)];
    if (one?.entry.kind !== "file" || other?.entry.kind !== "file") return false;
    if (one.entry.size !== other.entry.size) return false;
    if (one.source && other.source) return haveSameBytes(one.source, other.source);
    const hashOf = ({ entry, source = "" }: Node) => entry.hash ?? hashFile(source);
    return (await hashOf(one)) === (await hashOf(other));
  }

  namesIn(folder: string): string[] {
    const node = this.#find(folder);
    if (node?.entry.kind !== "folder") return [];
    const names = new Set([...(node.source ? readdirSync(node.source) : []), ...node.children.keys()]);
    return [...names].filter((name) => !isScratch(name) && this.#find(join(folder, name)));
  }

  /** Whether a file or a link now stands where one of the path's folders was. */
  isBlocked(path: string): boolean {
    const folder = dirname(path);
    if (folder === path) return false;
    const kind = this.#find(folder)?.entry.kind;
    return kind === undefined ? this.isBlocked(folder) : kind !== "folder";
  }

  /** `source` is a file that has the same bytes. */
  put(path: string, entry: Entry | undefined, source?: string): void {
    this.#attach(path, nodeOf(entry, source));
  }

  move(from: string, to: string): void {
    const node = this.#find(from);
    this.#attach(from, undefined);
    this.#attach(to, node);
  }

  copy(from: string, to: string): void {
    this.#attach(to, copyOf(this.#find(from)));
  }

  #attach(path: string, node: Node | undefined): void {
    const folder = dirname(path);
    if (!this.#find(folder)) this.put(folder, FOLDER);
    this.#find(folder)?.children.set(basename(path), node);
  }

  #find(path: string): Node | undefined {
    const [folder, name] = [dirname(path), basename(path)];
    if (folder === path) {
      if (!this.#tops.has(path)) this.#tops.set(path, nodeOf(entryAt(path), path));
      return this.#tops.get(path);
    }
    const parent = this.#find(folder);
    if (parent?.entry.kind !== "folder") return undefined;
    if (!parent.children.has(name) && parent.source) {
      const source = join(parent.source, name);
      parent.children.set(name, nodeOf(entryAt(source), source));
    }
    return parent.children.get(name);
  }
}
