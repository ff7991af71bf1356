// What the readers of both formats have in common.

/** By `columnName`. */
export interface Columns {
  needed: string[];
  /** Used if it is there. */
  id: string;
}

export type Row = { line: number } & ({ cells: Map<string, unknown> } | { problem: string });

/** "First Name", "first_name" and " FIRST-NAME " are one column. */
export function columnName(text: string): string {
  return text
    .normalize()
    .trim()
    .toLowerCase()
    .replace(/[\s_-]+/g, "_");
}
