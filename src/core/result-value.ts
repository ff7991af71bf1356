// A result as its tool gave it, for scripts, handles and `call`. The model is shown it with headings and notices.
import { plural } from "./text.ts";

/** Stands in for an empty result, which the API refuses. */
export const NO_OUTPUT = "(no output)";

/** Bytes that are not UTF-8 text. */
export interface ResultFile {
  type: string;
  bytes: Uint8Array;
}

interface FileSummary {
  type: string;
  size: number;
  sha256: string;
}

export interface OwnValue<File = ResultFile> {
  /** Its text blocks and text files, or else its structured content as JSON. Left out if it has neither. */
  text?: string;
  files?: File[];
  /** What else it holds that makes `text` less than one whole value. */
  mixed?: string;
  /** What could not be kept of it. */
  damage?: string;
  /** Why its structured content cannot be used. */
  dataFlaw?: string;
}

/** What is stored of a result, so that it can be passed on or read later. */
export interface KeptValue extends OwnValue<FileSummary> {
  data?: unknown;
}

export function ownOf<File>({ text, own }: { text: string; own?: OwnValue<File> }): OwnValue<File> {
  return own ?? { text: text === NO_OUTPUT ? "" : text };
}

/** Why a result has no text. */
export function whyNoText({ files = [], mixed, damage, dataFlaw }: KeptValue): string {
  const [first] = files;
  if (!first) return damage ?? dataFlaw ?? `It holds ${mixed ?? "media"}.`;
  const kind = `${first.type}, ${plural(first.size, "byte")}`;
  const which = files.length > 1 ? `${files.length} files (the first is ${kind})` : `a file (${kind})`;
  return `It holds ${which} whose bytes are not UTF-8 text.`;
}

/** Why its text cannot stand for it, if it cannot. */
export function whyNotWhole(value: KeptValue): string | undefined {
  if (value.text === undefined || value.files) return whyNoText(value);
  return value.damage ?? (value.mixed && `It holds ${value.mixed}.`);
}

/** What could not be kept of a result, each in a sentence. */
export function lossesOf({ own }: { own?: OwnValue }): string[] {
  return [own?.damage ?? [], own?.dataFlaw ?? []].flat();
}
