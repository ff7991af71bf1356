// What one call may touch, of all that is in scope: no credential file, and nothing that a rule keeps from it.
import { sep } from "node:path";
import type { ToolContext } from "toolhelm/server";
import { matchesGlob } from "../../src/core/text.ts";
import { foldPath } from "../../src/policy/sensitive-paths.ts";
import { callOf } from "../../src/tool-sdk/builtin.ts";
import { holdsOnlyCertificates } from "./certificates.ts";
import { isCredential, shown } from "./scope.ts";

export class Reach {
  readonly #bars: { rule: string; globs: string[] }[];
  readonly #named: boolean;

  /** For whatever the call reaches through this argument. */
  constructor(context: ToolContext, argument = "path") {
    const call = callOf(context);
    this.#bars = (call?.bars?.[argument] ?? []).map(({ rule, globs }) => ({
      rule,
      globs: globs.map(foldPath),
    }));
    this.#named = call?.named === true;
  }

  /** The rule that covers the path, if one does. */
  bar(path: string): string | undefined {
    if (this.#bars.length === 0) return undefined;
    const place = foldPath(path.replaceAll(sep, "/"));
    const covers = (glob: string) => matchesGlob(glob, place) || matchesGlob(glob, `${place}/`);
    return this.#bars.find(({ globs }) => globs.some(covers))?.rule;
  }

  isClosed(path: string): boolean {
    if (this.#named || !isCredential(path)) return false;
    // Closed for its extension alone, which keys and certificates share.
    return isCredential(path.replace(/\.pem$/i, ".crt")) || !holdsOnlyCertificates(path);
  }

  /** A credential file that a rule opens is shown as it is. */
  opens(path: string): boolean {
    return this.#named && isCredential(path);
  }

  mayRead(path: string): boolean {
    return !this.bar(path) && !this.isClosed(path);
  }

  require(path: string): string {
    const rule = this.bar(path);
    if (rule) throw new Error(`${shown(path)} is out of this call's reach, by ${rule}. Nothing was changed.`);
    return path;
  }

  requireContent(path: string): string {
    if (!this.isClosed(this.require(path))) return path;
    throw new Error(
      `${shown(path)} is out of reach, since such files hold credentials. The user can open it with an allow rule that names its path.`,
    );
  }
}
