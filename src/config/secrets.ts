// Tells secrets from ordinary values, by the name that they go by and by their shape.
import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import { unescape as unescapeUrl } from "node:querystring";
import type { Path } from "./document.ts";

/** A shorter value would also turn up by chance in ordinary text. */
export const MIN_SECRET_LENGTH = 8;
export const AUTH_SCHEME = /^(bearer|basic|token|bot|api-?key) +/i;

const MIN_HEADER_LENGTH = 16;
const SECRET_WORD =
  /^(pat|pass|pwd|auth|authorization|bearer|cookie|jwt|sig|signature|(api|access|secret|private|license)?keys?)$|(token|secret|password|passwd|passphrase|credential)s?$/;
// TOKEN_FILE, SORT_KEY and MAX_TOKENS are not secrets.
const LOOKALIKE =
  / (file|path|dir|url|uri|endpoint|host|domain|name|type|mode|method|provider|prefix|region|user|username|limit|ttl|id|md)$|\b(sort|cache|partition|primary|foreign|public|project) key|^(max|no|use|enable|disable) /;
const ORDINARY_HEADER =
  /^(accept(-.*)?|content-.*|user-agent|cache-control|host|origin|referer|.*-(version|toolsets))$/i;
const ORDINARY_WORD = /^(true|false|none|disabled|required|optional|undefined|password|postgres)$/i;
const PATH =
  /^(~|\.{1,2}|[a-zA-Z]:)[/\\]|^\/([a-z._-]+|Users|Volumes|Library)(\/|$)|^[\w ./-]+\.(json|pem|key|p12|crt|txt)$/;
// Tokens that say what they are, whatever they are called.
const KNOWN_TOKEN =
  /(?<![\w-])(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k_(?:live|test)_|sk-|ntn_|hf_|AIza)(?=[\w-]*\d)[\w-]{16,}|(?<=\bBearer )[\w.~+/=-]{16,}/g;

function namedLikeSecret(name: string): boolean {
  const words = name
    .replace(/([a-z\d])([A-Z])/g, "$1_$2")
    .toLowerCase()
    .split(/[^a-z]+/)
    .filter(Boolean);
  return words.some((word) => SECRET_WORD.test(word)) && !LOOKALIKE.test(words.join(" "));
}

/** The secrets, of any length, in the value of a variable, flag or setting. */
export function secretsIn(name: string, value: string): string[] {
  const bare = value.trim().replace(AUTH_SCHEME, "");
  const passwords = [...value.matchAll(/:\/\/[^\s/:@]*:([^\s/]+)@/g)].map(([, password = ""]) => password);
  const parameters = [...value.matchAll(/[?&;]([\w-]+)=([^\s&#;]+)/g)].flatMap(([, key = "", text = ""]) =>
    namedLikeSecret(key) ? text : [],
  );
  const found = [
    ...(namedLikeSecret(name) && !isOrdinary(bare) ? [bare] : []),
    ...[...passwords, ...parameters].flatMap((text) => [text, unescapeUrl(text)]),
    ...(value.match(KNOWN_TOKEN) ?? []),
  ];
  return [...new Set(found)];
}

function isOrdinary(value: string): boolean {
  return (
    /^[01]?$/.test(value) ||
    ORDINARY_WORD.test(value) ||
    PATH.test(value) ||
    (isAbsolute(value) && existsSync(value))
  );
}

/** Whether a secret can be blanked out of any text without harm to ordinary words. */
export function isDistinctive(secret: string): boolean {
  return secret.length >= MIN_SECRET_LENGTH && !ORDINARY_WORD.test(secret);
}

/** The secrets in the setting at `at`, and what to call them. `before` is the argument before it, if any. */
export function secretsAt(at: Path, value: string, before = ""): { name: string; secrets: string[] } {
  const name = String(at.findLast((step) => typeof step === "string"));
  if (at[0] === "headers" || (at[0] === "mcpServers" && at[2] === "headers")) return inHeader(name, value);
  if (at[0] !== "mcpServers" || at[2] !== "args") return { name, secrets: secretsIn(name, value) };
  // --token=X, TOKEN=X, "Authorization: X", or X after --token.
  const [, key, rest] = /^(?:--(?:header|env)=)?([\w-]+)(?:=|:(?!\/\/))(.*)$/s.exec(value) ?? [];
  if (key && rest && (/^(-H|--header)$/.test(before) || value.startsWith("--header=")))
    return inHeader(key, rest);
  if (/^--?[\w-]+$/.test(before) && namedLikeSecret(before) && !value.startsWith("--")) {
    return { name: before.replace(/^-+/, ""), secrets: secretsIn(before, value) };
  }
  if (key && rest) return { name: key.replace(/^-+/, ""), secrets: secretsIn(key, rest) };
  return { name, secrets: secretsIn(name, value) };
}

function inHeader(name: string, value: string): { name: string; secrets: string[] } {
  const long =
    value.trim().length >= MIN_HEADER_LENGTH && !ORDINARY_HEADER.test(name) && !/^https?:/.test(value.trim());
  return { name, secrets: secretsIn(long ? "secret" : name, value) };
}
