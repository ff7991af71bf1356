// Keeps secrets out of journals, logs and prompts.
import { namedLikeSecret, reachOf } from "../config/secrets.ts";
import { mapStrings } from "../core/json.ts";

const MARK = /\[toolhelm-redacted:[\w.-]*\]/;
/** What stands before a value that is given a name: NAME=, "name": ", --name, or "--name", ". */
const LABEL = /(?<![\w-])(?:([\w-]+)\\?["']?\s*[:=]|--?([\w-]+)(?:\\?["']?,|\s))\s*\\?["'{]?(?:Bearer )?$/;
const LOGIN = /:\/\/[^\s/:@]*:$|(?<![\w.-])[\w.-]+:$/;
/** Part of a name or number. An escape, as in \n or %20, is not, and nor is the -p of a database's client. */
const JOINED = /\w$(?<!\\[nrt]|%[\dA-F]{2}|\s-p)/;
const LABEL_CHARS = 100;
/** Anything shorter is in too much code, as in token = x, so only its own name gives it away. */
const MIN_LABELLED_LENGTH = 4;

interface Secret {
  text: string;
  name: string;
  reach: ReturnType<typeof reachOf>;
}

export class Redactor {
  /** Longest first, so that a secret that holds another goes whole. */
  #secrets: Secret[] = [];

  readonly #parent: Redactor | undefined;
  readonly #cleaned = new WeakMap<object, { secrets: number; tools: object }>();

  /** A session's redactor also has the secrets of its `parent`, which never learns the session's. */
  constructor(secrets: Iterable<[string, string]>, parent?: Redactor) {
    this.#parent = parent;
    for (const [value, name] of secrets) this.add(value, name);
  }

  add(value: string, name: string): void {
    const reach = reachOf(value);
    // A server may echo a secret inside JSON or an address, and a search may find one line of a key.
    const json = JSON.stringify(value).slice(1, -1);
    const lines = value.split(/\r?\n|\\n/).filter((line) => /^[\w+/=]{16,}$/.test(line));
    const forms = [
      value,
      json,
      json.replaceAll("/", "\\/"),
      encodeURIComponent(value.toWellFormed()),
      ...lines,
    ];
    for (const text of forms) {
      if (text && !this.#secrets.some((known) => known.text === text))
        this.#secrets.push({ text, name: name.replace(/[^\w.-]/g, "_"), reach });
    }
    this.#secrets.sort((a, b) => b.text.length - a.text.length);
  }

  /** Also mends lone surrogates, since whatever passes here may be sent to the API, which refuses them. */
  clean<T>(value: T): T {
    return mapStrings(value, (text) => this.#hide(text).toWellFormed());
  }

  /** Many runs share one list of tools, which is never changed. It is cleaned again only for a new secret. */
  cleanSetup<T extends { tools: object }>(setup: T): T {
    let known = this.#cleaned.get(setup.tools);
    if (known?.secrets !== this.#count()) known = { secrets: this.#count(), tools: this.clean(setup.tools) };
    this.#cleaned.set(setup.tools, known);
    const rest: T = this.clean({ ...setup, tools: [] });
    return { ...rest, tools: known.tools };
  }

  #count(): number {
    return this.#secrets.length + (this.#parent ? this.#parent.#count() : 0);
  }

  #hide(text: string): string {
    let hidden = text;
    for (const secret of this.#secrets) if (hidden.includes(secret.text)) hidden = without(secret, hidden);
    return this.#parent ? this.#parent.#hide(hidden) : hidden;
  }
}

function without(secret: Secret, text: string): string {
  return text.replaceAll(secret.text, (found, at: number) =>
    isMeant(secret, text, at) ? `[toolhelm-redacted:${secret.name}]` : found,
  );
}

/** Whether the text at `at` is the secret, and not data that happens to be spelled the same. */
function isMeant({ text, name, reach }: Secret, whole: string, at: number): boolean {
  if (reach === "anywhere") return true;
  const after = whole.slice(at + text.length, at + text.length + 5);
  if (/^\w/.test(after)) return false;
  const before = whole.slice(Math.max(0, at - LABEL_CHARS), at);
  if (reach === "whole") return !JOINED.test(before.slice(-3));
  if (after.startsWith("@")) {
    const login = LOGIN.exec(before)?.[0];
    return login !== undefined && (login.startsWith("://") || /^@(tcp|unix)/.test(after));
  }
  if (!/[\s:="'{]$/.test(before.slice(-1))) return false;
  const [, setting, flag] = LABEL.exec(before) ?? [];
  const label = setting ?? flag ?? "";
  if (label.replace(/^-+/, "") === name) return true;
  return text.length >= MIN_LABELLED_LENGTH && namedLikeSecret(label) && !/^keys?$/i.test(label);
}

/** The first redaction mark in `value`. Sent to a tool, it could be written over the secret that it hides. */
export function markIn(value: unknown): string | undefined {
  return MARK.exec(JSON.stringify(value))?.[0];
}

/** Redacted text that is the same whatever its secrets were, and whatever they were called. */
export function withoutMarks(text: string): string {
  return text.replace(new RegExp(`:?${MARK.source}@?`, "g"), "\0");
}
