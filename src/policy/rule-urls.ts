// Matching a URL against a pattern part by part, so that a * never runs from one part into the next.
import { posix } from "node:path";
import { matchesGlob } from "../core/text.ts";

interface UrlPattern {
  scheme: string;
  host: string;
  port: string;
  /** Path and query. */
  rest: string;
}

// Stands for * while a pattern goes through the URL parser.
const STAR = "zz0star0zz";

export function isUrlPattern(pattern: string): boolean {
  return /^(?!file:)[a-z*][a-z\d+.*-]*:\/\//i.test(pattern);
}

export function urlPattern(pattern: string): UrlPattern | undefined {
  const [, scheme = "", host = "", anyPort, tail = ""] =
    /^([^:]+):\/\/([^/?#]*?)(:\*)?([/?#].*)?$/s.exec(pattern) ?? [];
  const url = URL.parse(`${scheme.includes("*") ? "https" : scheme}://${host.replaceAll("*", STAR)}${tail}`);
  const address = /^[\d.]*\d\.\*$/.test(host) ? host : url?.hostname.replaceAll(STAR, "*");
  if (!url || address === undefined || url.username || url.password) return undefined;
  return {
    scheme: `${scheme.toLowerCase()}:`,
    host: bareHost(address),
    port: anyPort || host === "*" ? "*" : url.port,
    rest: tail ? restOf(url) : "*",
  };
}

/** True only if the URL is within the pattern however a server reads it. */
export function surelyUrl(pattern: string, text: string): boolean {
  const wanted = urlPattern(pattern);
  const url = URL.parse(text);
  // Parsers disagree about backslashes, blanks and missing slashes.
  if (!wanted || !url || url.username || url.password || !/^[^:]+:\/\/[^/]/.test(text)) return false;
  if (/[\\\p{Cc}]|^\s/u.test(text) || /(^|[/\\])\.\.([/\\;]|$)/.test(decoded(url.pathname))) return false;
  const host = bareHost(url.hostname);
  // 10.0.* means addresses, not the name 10.0.example.com.
  if (/^[\d.]+\*$/.test(wanted.host) && !/^[\d.]+$/.test(host)) return false;
  return (
    matchesGlob(wanted.scheme, url.protocol) &&
    matchesGlob(wanted.host, host) &&
    matchesGlob(wanted.port, url.port) &&
    matchesGlob(wanted.rest, wanted.rest.includes("?") ? restOf(url) : pathOf(url))
  );
}

/** True if any reading of the URL is within the pattern. */
export function possiblyUrl(pattern: string, text: string): boolean {
  const wanted = urlPattern(pattern);
  if (!wanted) return true;
  const readings = [text, `https://${text.trim().replace(/^\/+/, "")}`, text.replaceAll("\\", "%5C")];
  const loose = (path: string) => posix.normalize(decoded(path).replaceAll("\\", "/")).toLowerCase();
  const family = (scheme: string) => scheme.replace(/^(http|ws)s:/, "$1:");
  const glob = wanted.rest === "*" ? "*" : loose(wanted.rest);
  return readings.some((reading) => {
    const url = URL.parse(reading);
    if (!url || !matchesGlob(family(wanted.scheme), family(url.protocol))) return false;
    if (!matchesGlob(wanted.host, bareHost(url.hostname))) return false;
    const port = url.port || (url.protocol === "https:" ? "443" : "80");
    if (wanted.port && !matchesGlob(wanted.port, port)) return false;
    const path = loose(url.pathname);
    const forms = [path, `${path}/`, path.replace(/\/$/, ""), path + decoded(url.search).toLowerCase()];
    return forms.some((form) => matchesGlob(glob, form));
  });
}

function bareHost(host: string): string {
  return host.toLowerCase().replace(/\.$/, "");
}

/** Escapes of letters, digits and -._~ mean the characters themselves. */
function pathOf(url: URL): string {
  return url.pathname.replace(/%[\da-f]{2}/gi, (code) =>
    /[\w.~-]/.test(decoded(code)) ? decoded(code) : code.toUpperCase(),
  );
}

function restOf(url: URL): string {
  return pathOf(url) + url.search;
}

function decoded(text: string): string {
  return text.replace(/(%[\da-f]{2})+/gi, (codes) =>
    Buffer.from(codes.replaceAll("%", ""), "hex").toString(),
  );
}
