// Telling secrets from ordinary values, and keeping the Anthropic credential where it belongs.
import { unescape as unescapeUrl } from "node:querystring";

export const ANTHROPIC_VARIABLES = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];

// A shorter value would also turn up by chance in ordinary text.
const MIN_LENGTH = 8;
const SECRET_WORD =
  /^(pat|pass|pwd|auth|authorization|bearer|cookie|jwt|sig|signature|(api|access|secret|private|license)?keys?)$|(token|secret|password|passwd|passphrase|credential)s?$/;
// TOKEN_FILE and AUTH_URL say where a secret is, and are not one.
const ABOUT_A_SECRET =
  /^(file|path|dir|url|uri|endpoint|host|domain|name|type|mode|method|provider|header|prefix|region|user|username|limit|ttl|id)$/;
const ORDINARY_HEADER =
  /^(accept(-.*)?|content-.*|user-agent|cache-control|connection|host|origin|referer|.*-(version|toolsets|region))$/i;
const SCHEME = /^(bearer|basic|token|bot|apikey|api-key) +/i;

export function namedLikeSecret(name: string): boolean {
  const words = name
    .replace(/([a-z\d])([A-Z])/g, "$1_$2")
    .toLowerCase()
    .split(/[^a-z]+/)
    .filter(Boolean);
  return words.some((word) => SECRET_WORD.test(word)) && !ABOUT_A_SECRET.test(words.at(-1) ?? "");
}

function looksOrdinary(value: string): boolean {
  // A base64 key may begin with a slash too, but no folder is named like one.
  const path =
    /^(~|\.{1,2})[/\\]|^[a-z]:[/\\]/i.test(value) ||
    /^\/[a-z._-]+(\/|$)|^\/(Users|Volumes|Library)\//.test(value);
  return (
    value.length < MIN_LENGTH || path || /^(disabled|required|optional|undefined|password)$/i.test(value)
  );
}

/** The secrets in the value of a variable, flag or setting. */
export function secretsIn(name: string, value: string): string[] {
  const found = urlSecrets(value);
  const bare = value.trim().replace(SCHEME, "");
  if (namedLikeSecret(name) && !looksOrdinary(bare)) found.unshift(bare);
  return found;
}

export function secretsInHeader(name: string, value: string): string[] {
  if (ORDINARY_HEADER.test(name.trim())) return [];
  return secretsIn(/^https?:\/\//.test(value) ? name : "secret", value);
}

/** The secrets in one argument: `--token=X`, `TOKEN=X`, `Authorization: X`, or X after `--token`. */
export function secretsInArgument(arg: string, before = ""): string[] {
  const [, name, value] = /^([\w-]+)(?:=|:(?!\/\/))(.*)$/s.exec(arg) ?? [];
  if (/^(-H|--header)$/.test(before) && name && value) return secretsInHeader(name, value);
  if (/^--?[\w-]+$/.test(before) && namedLikeSecret(before) && !arg.startsWith("-"))
    return secretsIn(before, arg);
  return name && value ? secretsIn(name, value) : urlSecrets(arg);
}

/** Passwords and keys in any URL or connection string within the text, as written and decoded. */
function urlSecrets(text: string): string[] {
  const passwords = [...text.matchAll(/:\/\/[^\s/:@]*:([^\s/]+)@/g)].map(([, password = ""]) => password);
  const keys = [...text.matchAll(/[?&;]([\w-]+)=([^\s&#;]+)/g)].flatMap(([, name = "", value = ""]) =>
    namedLikeSecret(name) ? [value] : [],
  );
  const forms = [...passwords, ...keys].flatMap((value) => [value, unescapeUrl(value)]);
  return [...new Set(forms)].filter((value) => !looksOrdinary(value));
}

/** Whether `text` carries one of the credentials, plainly, percent-encoded or as Basic authentication. */
export function carries(text: string, credentials: string[]): boolean {
  const basic = Buffer.from(text.replace(SCHEME, ""), "base64").toString();
  return credentials.some((credential) =>
    credential.length < MIN_LENGTH
      ? text.trim().replace(SCHEME, "") === credential
      : [text, unescapeUrl(text), basic].some((form) => form.includes(credential)),
  );
}
