// What a list or a search passes over, which its result must say.
import type { ToolContext } from "toolhelm/server";
import { callOf } from "../../src/tool-sdk/builtin.ts";
import { MAX_BYTES } from "./open.ts";
import { shown } from "./scope.ts";

const MOST_NAMED = 3;
const MOST_SCRIPT_ITEMS = 200_000;

export class Omissions {
  /** A path is left out where the name itself is out of reach. */
  readonly all: { path?: string; why: string }[] = [];

  add(why: string, path?: string): void {
    this.all.push({ path: path && shown(path), why });
  }

  /** A line for each reason, as in "[Not searched, as hidden: 2 entries.]". */
  notes(lead: string): string[] {
    return [...new Set(this.all.map(({ why }) => why))].map((reason) => {
      const paths = this.all.filter(({ why }) => why === reason).map(({ path }) => path && printable(path));
      const more = paths.length > MOST_NAMED ? ` and ${paths.length - MOST_NAMED} more` : "";
      const count = `${paths.length} ${paths.length === 1 ? "entry" : "entries"}`;
      return `[${lead}, as ${reason}: ${paths[0] ? paths.slice(0, MOST_NAMED).join(", ") + more : count}.]`;
    });
  }
}

/** A name with a line break or a tab in it must not pass for more entries. */
export const printable = (name: string) => (/\p{Cc}/u.test(name) ? JSON.stringify(name) : name);

export const isScript = (context: ToolContext) => callOf(context)?.script === true;

/** A script would not notice a cut, so it gets everything or an error. */
export function requireRoom(items: number, length: number): void {
  if (items > MOST_SCRIPT_ITEMS || length > MAX_BYTES)
    throw new Error("The whole result is over 200,000 items or 32 MB. Narrow it with path or glob.");
}
