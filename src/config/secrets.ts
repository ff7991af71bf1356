// Tells secrets from ordinary values, by the name that they go by and by their shape.
import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import { unescape as unescapeUrl } from "node:querystring";
import type { Path } from "./document.ts";

/** A shorter value would also turn up by chance in ordinary text. */
export const MIN_SECRET_LENGTH = 8;
export const AUTH_SCHEME = /^(bearer|basic|token|bot|api-?key) +/i;

const MIN_HEADER_LENGTH = 16;
const SURE_WORD = /(secret|password|passwd|passphrase)s?$/;
const LIKELY_WORD =
  /^(pat|pass|pwd|pw|auth|authorization|bearer|cookie|jwt|sig|signature|(api|access|private|license|secret)?keys?)$|(token|credential)s?$/;
// TOKEN_FILE, TOKEN_EXPIRY_MS, SORT_KEY and MAX_TOKENS are not secrets.
const LOOKALIKE = new RegExp(
  [
    " (file|path|dir|url|uri|endpoint|host|port|domain|name|type|mode|method|provider|prefix|region|user|username|id|md)$",
    " (limit|ttl|expiry|timeout|length|size|count|ms|seconds|minutes|hours|days|column|field|table|issuer|audience|email)$",
    String.raw`\b(sort|cache|partition|primary|foreign|public|project|issue|confluence space) key|^(max|no|use|enable|disable) `,
  ].join("|"),
);
const ORDINARY_HEADER =
  /^(accept(-.*)?|content-.*|user-agent|cache-control|host|origin|referer|.*-(version|toolsets))$/i;
/** Says which account or data a server works on, which its results will mention too. */
const PLACE_HEADER =
  /(^|[-_])(tenant|org|organization|account|workspace|project|database|environment|region)([-_](id|name))?$/i;
const ORDINARY_WORD = /^(true|false|none|null|disabled|required|optional|undefined|password|postgres)$/i;
const WORDS = /^(?:[a-z]+|[A-Z][a-z]+|[A-Z]+)(?:[-_. ,](?:[a-z]+|[A-Z][a-z]+|[A-Z]+))*\d{0,4}$/;
const NUMBER = /^-?\d+(\.\d+)?$/;
const PATH =
  /^(~|\.{1,2}|[a-zA-Z]:)[/\\]|^\/([a-z._-]+|Users|Volumes|Library)(\/|$)|^[\w ./-]+\.(json|pem|key|p12|crt|txt)$/;
// Tokens that say what they are, whatever they are called.
const KNOWN_TOKEN =
  /(?<![\w-])(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k_(?:live|test)_|sk-|ntn_|hf_|AIza)(?=[\w-]*\d)[\w-]{16,}|(?<=\bBearer )[\w.~+/=-]{16,}/g;
const LOGIN = new RegExp(
  [
    // scheme://user:PASSWORD@host. People leave a / in it unescaped, which only a port's digits would explain.
    /:\/\/[^\s/:@]*:([^\s/"]+)@/,
    /:\/\/[\w.%-]*:(?!\d+[/?#])([^\s"@]{0,200}\/[^\s/"]{0,200})@/,
    // Go's user:PASSWORD@tcp(host), Oracle's thin:user/PASSWORD@host, and https://TOKEN@host.
    /^[\w.-]+:(\S+)@(?:tcp|unix)\(/,
    /\boracle:(?:thin|oci):\w+\/([^\s"]{1,200})@/,
    /https?:\/\/([\w-]{20,})@/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);
// --name value in a command line, as `sh -c` takes one.
const FLAG_PAIR = /(?<!\S)--([\w-]+) +["']?([^\s"'$<-][^\s"';]*)/g;
const PARAMETER = /[?&;]([\w-]+)=(?!\{)([^\s&#;"']+)/g;
// "name": "value" in JSON, name = "value" in TOML, and name=value in a connection string.
const QUOTED_PAIR =
  /(?<![\w-])([\w-]+)(?:"\s*:\s*(?=")|\s*=\s*)(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|\{([^{}\n"]*)\})/g;
const BARE_PAIR = /(?<![\w?&-])([\w-]+)=(?!["'{])([^\n;="]+(?=;)|(?:(?!,\w+=)[^\s;"])+)/g;
const ADDRESS = /https?:\/\/[^\s/"'?#]+(\/[^\s"'?#\\]*)/g;
const HEX_ID = /^[\da-f-]+$/i;

function wordsOf(name: string): string[] {
  return name
    .replace(/([a-z\d])([A-Z])/g, "$1_$2")
    .toLowerCase()
    .split(/[^a-z]+/)
    .filter(Boolean);
}

export function namedLikeSecret(name: string): boolean {
  const words = wordsOf(name);
  return (
    words.some((word) => SURE_WORD.test(word) || LIKELY_WORD.test(word)) && !LOOKALIKE.test(words.join(" "))
  );
}

function isSecret(name: string, value: string): boolean {
  if (!namedLikeSecret(name) || isOrdinary(value)) return false;
  // API_KEY_STAGING and AUTH_STRATEGY differ only in their values.
  const words = wordsOf(name);
  const isSure = words.some((word) => SURE_WORD.test(word)) || LIKELY_WORD.test(words.at(-1) ?? "");
  return isSure || !(NUMBER.test(value) || isWords(value));
}

function isOrdinary(value: string): boolean {
  return (
    /^[01]?$/.test(value) ||
    ORDINARY_WORD.test(value) ||
    PATH.test(value) ||
    (isAbsolute(value) && existsSync(value))
  );
}

/** Whether a table, a column or a sentence could well be spelled so. */
function isWords(value: string): boolean {
  return WORDS.test(value) && !/[b-df-hj-np-tv-xz]{5}|[a-z]{16}|secret|passw|token/i.test(value);
}

/**
 * Where a secret can be blanked out without harm to data. A word or a short number is a secret only where
 * the text says so, and a few words only where they are not part of a longer name.
 */
export function reachOf(secret: string): "labelled" | "whole" | "anywhere" {
  if (secret.length < MIN_SECRET_LENGTH || ORDINARY_WORD.test(secret)) return "labelled";
  if (NUMBER.test(secret)) return secret.length < 10 || secret.endsWith("000") ? "labelled" : "whole";
  if (!isWords(secret)) return "anywhere";
  if (/^[a-z]+$/i.test(secret)) return "labelled";
  return secret.length < 16 ? "whole" : "anywhere";
}

/** "test" or "live", if a key in `text` says which data it opens, as sk_live_… does. */
export function modeOf(text: string): string {
  return /\b[a-z]{2,8}_(test|live)_\w{8}/.exec(text)?.[1] ?? "";
}

/** The secrets, of any length, in the value of a variable, flag or setting. */
export function secretsIn(name: string, value: string): string[] {
  const bare = value.trim().replace(AUTH_SCHEME, "");
  const logins = [...value.matchAll(LOGIN)].map((match) => match.slice(1).join(""));
  const found = [
    // Of an address with a login, only the password is secret, whatever the whole is called.
    ...(isSecret(name, bare) && !(logins.length > 0 && URL.canParse(bare)) ? [bare] : []),
    ...[...logins, ...namedIn(value), ...webhookKeys(name, value)].flatMap((text) => [
      text,
      unescapeUrl(text),
    ]),
    ...(value.match(KNOWN_TOKEN) ?? []),
  ];
  return [...new Set(found)];
}

function namedIn(text: string): string[] {
  const parameters = [...text.matchAll(PARAMETER)].flatMap(([, name = "", value = ""]) =>
    isSecret(name, value) ? value : [],
  );
  const pairs = [...text.matchAll(QUOTED_PAIR), ...text.matchAll(BARE_PAIR)].flatMap(
    ([, name = "", ...forms]) => {
      const value = forms.join("").trim().replace(AUTH_SCHEME, "");
      // Outside an address, a plain "key" is more often a column or a file.
      return !/^keys?$/i.test(name) && isSecret(name, value) ? value : webhookKeys(name, value);
    },
  );
  // In prose, the word after a flag is not its value.
  const flags = [...text.matchAll(FLAG_PAIR)].flatMap(([, name = "", value = ""]) =>
    isSecret(name, value) && reachOf(value) === "anywhere" ? value : [],
  );
  return [...parameters, ...pairs, ...flags];
}

function opaqueSegments(path: string): string[] {
  return path.split("/").filter((part) => /[a-z\d]{16}/i.test(part) && !NUMBER.test(part));
}

/** Whoever has a webhook's address can post to it. In other addresses, a long segment is mostly a document's id. */
function webhookKeys(name: string, text: string): string[] {
  return [...text.matchAll(ADDRESS)].flatMap(([address, path = ""]) => {
    if (!wordsOf(`${name} ${address}`).some((word) => /^(web)?hooks?$/.test(word))) return [];
    const keys = opaqueSegments(path);
    return keys.length > 0 || !/^\/[^/]+\/[^/]/.test(path) ? keys : address;
  });
}

/** The secrets in the setting at `at`, and what to call them. `before` is the argument before it, if any. */
export function secretsAt(at: Path, value: string, before = ""): { name: string; secrets: string[] } {
  const name = String(at.findLast((step) => typeof step === "string"));
  const setting = at[0] === "mcpServers" ? at[2] : undefined;
  if (at[0] === "headers" || setting === "headers") return inHeader(name, value);
  if (setting === "url") {
    // Some services put the key in the server's address.
    const keys = opaqueSegments(URL.parse(value)?.pathname ?? "").filter((part) => !HEX_ID.test(part));
    return { name, secrets: [...new Set([...secretsIn(name, value), ...keys])] };
  }
  if (setting !== "args") return { name, secrets: secretsIn(name, value) };
  // --token=X, TOKEN=X, "Authorization: X", or X after --token.
  const [, key, rest] = /^(?:--(?:header|env)=)?([\w-]+)(?:=|:(?!\/\/))(.*)$/s.exec(value) ?? [];
  if (key && rest && (/^(-H|--header)$/.test(before) || value.startsWith("--header=")))
    return inHeader(key, rest);
  const flag = /^--?([\w-]+)$/.exec(before)?.[1];
  if (flag && (namedLikeSecret(flag) || /hook/i.test(flag)) && !value.startsWith("--"))
    return { name: flag, secrets: secretsIn(flag, value) };
  // curl's --user name:PASSWORD, but not docker's user:group.
  if (/^(u|user)$/.test(flag ?? "")) {
    const password = /^[\w.@-]+:(?!\/\/)(.+)$/.exec(value)?.[1];
    if (password && reachOf(password) === "anywhere") return { name: "password", secrets: [password] };
  }
  // mysql's -pPASSWORD, but not docker's -p8080:80 or a -path=… flag.
  const attached = /^-p(?![\d.:-]+(?:\/\w+)?$)([^\s=/]+)$/.exec(value)?.[1];
  if (attached && reachOf(attached) === "anywhere" && !isWords(attached))
    return { name: "password", secrets: [attached] };
  // A connection string has several names, each with its own value.
  if (!key || !rest || /[\s;]\w+=/.test(rest)) return { name, secrets: secretsIn(name, value) };
  return {
    name: key.replace(/^-+/, ""),
    secrets: [...new Set([...secretsIn(key, rest), ...secretsIn(name, value)])],
  };
}

function inHeader(name: string, value: string): { name: string; secrets: string[] } {
  const isKnown = ORDINARY_HEADER.test(name) || PLACE_HEADER.test(name) || /^https?:/.test(value.trim());
  const long = value.trim().length >= MIN_HEADER_LENGTH && !isKnown;
  return { name, secrets: secretsIn(long ? "secret" : name, value) };
}
