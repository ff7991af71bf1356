// Keeps secrets out of journals, logs and prompts.
import { mapStrings } from "../core/json.ts";

const MARK = /\[toolhelm-redacted:[\w.-]*\]/;

export class Redactor {
  /** Longest first, so that a secret that holds another goes whole. */
  #marks: [secret: string, mark: string][] = [];

  readonly #parent: Redactor | undefined;

  /** A session's redactor also has the secrets of its `parent`, which never learns the session's. */
  constructor(secrets: Iterable<[string, string]>, parent?: Redactor) {
    this.#parent = parent;
    for (const [value, name] of secrets) this.add(value, name);
  }

  add(value: string, name: string): void {
    if (this.#marks.some(([known]) => known === value)) return;
    const mark = `[toolhelm-redacted:${name.replace(/[^\w.-]/g, "_")}]`;
    // A server may echo a secret inside JSON or an address.
    for (const form of [
      value,
      JSON.stringify(value).slice(1, -1),
      encodeURIComponent(value.toWellFormed()),
    ]) {
      if (form && !this.#marks.some(([known]) => known === form)) this.#marks.push([form, mark]);
    }
    this.#marks.sort(([a], [b]) => b.length - a.length);
  }

  /** Also mends lone surrogates, since whatever passes here may be sent to the API, which refuses them. */
  clean<T>(value: T): T {
    return mapStrings(value, (text) => this.#hide(text).toWellFormed());
  }

  #hide(text: string): string {
    const hidden = this.#marks.reduce((rest, [secret, mark]) => rest.replaceAll(secret, mark), text);
    return this.#parent ? this.#parent.#hide(hidden) : hidden;
  }
}

/** The first redaction mark in `value`. Sent to a tool, it could be written over the secret that it hides. */
export function markIn(value: unknown): string | undefined {
  return MARK.exec(JSON.stringify(value))?.[0];
}
