// Matching a URL against a pattern part by part, so that a * never runs from one part into the next.
import { posix } from "node:path";
import { unescape as decoded } from "node:querystring";
import { matchesGlob } from "../core/text.ts";

interface UrlPattern {
  scheme: string;
  host: string;
  /** Empty for the scheme's own. */
  port: string;
  path: string;
  /** Empty for any. */
  query: string;
}

// Stands for * while a host goes through the URL parser.
const STAR = "zz0star0zz";
const PORTS: Record<string, string> = { "http:": "80", "ws:": "80", "https:": "443", "wss:": "443" };

export function isUrlPattern(pattern: string): boolean {
  return /^(?!file:)[a-z*][a-z\d+.*-]*:\/\//i.test(pattern);
}

export function urlPattern(pattern: string): UrlPattern | undefined {
  const [, scheme = "", host = "", port = "", tail = ""] =
    /^([^:]+):\/\/([^/?#@]+?)(?::([\d*]+))?([/?#].*)?$/s.exec(pattern) ?? [];
  const url = URL.parse(`https://${host.replaceAll("*", STAR)}${tail}`);
  if (!url) return undefined;
  return {
    scheme: `${scheme.toLowerCase()}:`,
    host: hostOf(url).replaceAll(STAR, "*"),
    port: port || (/(^|[^.])\*$/.test(host) ? "*" : ""),
    path: tail ? pathOf(url) : "*",
    query: url.search,
  };
}

/** True only if the URL is within the pattern however a server reads it. */
export function surelyUrl(pattern: string, text: string): boolean {
  const wanted = urlPattern(pattern);
  const url = URL.parse(text);
  // Parsers disagree about backslashes, blanks and missing slashes.
  if (!wanted || !url || url.username || url.password || !/^[^:]+:\/\/[^/]/.test(text)) return false;
  if (/[\\\p{Cc}]|^\s/u.test(text) || /(^|[/\\])\.\.([/\\;]|$)/.test(decoded(url.pathname))) return false;
  const host = hostOf(url);
  // 192.0.2.* means addresses, and example.com* means that site: neither takes in a longer name.
  if (/^[\d.]+\*$/.test(wanted.host) && !/^[\d.]+$/.test(host)) return false;
  const hostGlob = wanted.host.replace(/(?<=[a-z])\*+$/, "");
  return (
    matchesGlob(wanted.scheme, url.protocol) &&
    matchesGlob(hostGlob, host) &&
    (wanted.port ? matchesGlob(wanted.port, portOf(url)) : url.port === "") &&
    matchesGlob(wanted.path, pathOf(url)) &&
    matchesGlob(wanted.query || "*", url.search)
  );
}

/** True if any reading of the URL is within the pattern. */
export function possiblyUrl(pattern: string, text: string): boolean {
  const wanted = urlPattern(pattern);
  if (!wanted) return false;
  const schemeless = text.includes("://") ? [] : [`https://${text.trim().replace(/^\/+/, "")}`];
  const loose = (path: string) => posix.normalize(decoded(path).replaceAll("\\", "/")).toLowerCase();
  const family = (scheme: string) => scheme.replace(/^(http|ws)s:/, "$1:");
  return [text, text.replaceAll("\\", "%5C"), ...schemeless].some((reading) => {
    const url = URL.parse(reading);
    if (!url) return false;
    const path = loose(url.pathname);
    const query = decoded(url.search).toLowerCase();
    return (
      [url.protocol, family(url.protocol)].some((scheme) => matchesGlob(family(wanted.scheme), scheme)) &&
      matchesGlob(wanted.host, hostOf(url)) &&
      matchesGlob(wanted.port || "*", portOf(url)) &&
      [path, `${path}/`, path.replace(/\/$/, "")].some((form) => matchesGlob(loose(wanted.path), form)) &&
      // Parameters may come in any order, among others.
      decoded(wanted.query)
        .toLowerCase()
        .slice(1)
        .split("&")
        .every((part) => matchesGlob(`*${part}*`, query))
    );
  });
}

function hostOf(url: URL): string {
  const host = url.hostname.toLowerCase().replace(/\.+$/, "");
  // An IPv4 address may be written inside an IPv6 one.
  const [, high, low] = /^\[::ffff:(\w{1,4}):(\w{1,4})\]$/.exec(host) ?? [];
  return high && low ? Buffer.from(high.padStart(4, "0") + low.padStart(4, "0"), "hex").join(".") : host;
}

function portOf(url: URL): string {
  return url.port || (PORTS[url.protocol] ?? "");
}

/** Escapes of letters, digits and -._~ mean the characters themselves. */
function pathOf(url: URL): string {
  return url.pathname.replace(/%[\da-f]{2}/gi, (code) =>
    /[\w.~-]/.test(decoded(code)) ? decoded(code) : code.toUpperCase(),
  );
}
