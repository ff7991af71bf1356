// What rules mean for the built-in files server, whose tools the host knows. A path that is barred to one tool is
// barred to those that would do the same, and some calls need a rule that names them.
import { type Dirent, existsSync, readdirSync } from "node:fs";
import { basename, dirname, join, resolve, sep } from "node:path";
import type { ParsedRule } from "../config/rule-syntax.ts";
import type { ServerConfig } from "../config/types.ts";
import type { JsonObject } from "../core/json.ts";
import { possiblyMeets } from "./rule-arguments.ts";
import { follow } from "./rule-links.ts";
import { globsOf, groundOf } from "./rule-paths.ts";
import type { Match, Rule } from "./rules.ts";
import { credentialPaths, sensitivePaths } from "./sensitive-paths.ts";

const SHOWS = ["read.path", "search.path", "list.path"];
const CHANGES = ["write.path", "edit.path"];

/** For each path that a tool takes, the other tools' arguments whose deny and ask rules hold for it too. */
const BOUND_BY: Record<string, Record<string, string[]>> = {
  // `content` is no argument: it stands for the file's bytes, which a hash or a diff would tell of.
  list: { path: [], content: ["read.path"] },
  read: { path: [] },
  search: { path: SHOWS },
  write: { path: ["edit.path"], content: ["read.path"] },
  edit: { path: ["read.path", "write.path"], content: ["read.path"] },
  delete: { path: [...CHANGES, "move.from"] },
  copy: { from: SHOWS, to: [...CHANGES, "move.to"] },
  // Under another name, a file would be out of any rule's sight.
  move: { from: [...SHOWS, ...CHANGES, "copy.from", "delete.path"], to: [...CHANGES, "copy.to"] },
};

const CHANGED_PATHS: Record<string, string[]> = {
  write: ["path"],
  edit: ["path"],
  delete: ["path"],
  copy: ["to"],
  move: ["from", "to"],
};

/** The argument whose path goes with all that it holds. */
const TAKEN_AWAY: Record<string, string> = { delete: "path", move: "from" };

export interface FileCall {
  server: ServerConfig;
  tool: string;
  args: JsonObject;
}

/** A deny or ask rule on a path, as it bears on one argument of a call. */
export interface Restriction {
  argument: string;
  match: Match;
  /** Whether it covers the path that the call gives, and not only what may lie inside. */
  direct: boolean;
  globs: string[];
}

export function restrictionsOn(call: FileCall, rules: readonly Rule[]): Restriction[] {
  const { server, tool, args } = call;
  const candidates = rules.filter(
    ({ match, conditions }) => match.effect !== "allow" && conditions.length > 0,
  );
  if (candidates.length === 0) return [];
  const ground = groundOf(server);
  const bound = { ...BOUND_BY[tool] };
  // What a move or a copy replaces is deleted.
  if (bound.to && args.overwrite) bound.to = [...bound.to, "delete.path"];
  return Object.entries(bound).flatMap(([argument, others]) =>
    candidates.flatMap(({ names, conditions, match }) =>
      conditions.flatMap((condition) => {
        const { pattern } = condition;
        const own = names(server.name, tool) && condition.argument === argument;
        // `path=*` is about the tool, and not about a place.
        const borrowed =
          pattern !== "*" &&
          others.some((other) => {
            const [name = "", key] = other.split(".");
            return key === condition.argument && names(server.name, name);
          });
        const rest = conditions.filter((other) => other !== condition);
        if (!(own || borrowed) || !rest.every((other) => possiblyMeets(other, args, ground))) return [];
        const path = argument === "content" ? [] : pathsIn(call, argument);
        const direct = possiblyMeets({ argument: "path", pattern }, { path }, ground);
        return { argument, match, direct, globs: globsOf(pattern, ground) };
      }),
    ),
  );
}

/** With the path that a `to` ending in a slash comes to. */
function pathsIn({ args }: FileCall, argument: string): string[] {
  const path = String(args[argument] ?? ".");
  return argument === "to" && path.endsWith("/") ? [path, join(path, basename(String(args.from)))] : [path];
}

/** Whether the pattern is about this file or its kind, and does not just happen to cover it. */
const namesPath = (pattern: string) => !pattern.includes("*") || sensitivePaths.find(pattern) !== undefined;

export function namesArgument({ conditions }: ParsedRule, argument: string): boolean {
  return conditions.some((condition) => condition.argument === argument && namesPath(condition.pattern));
}

export interface Demand {
  /** Why no broader rule will do. */
  why: string;
  /** A path is at stake, which no approval of the tool as a whole covers. */
  ofPath: boolean;
  isMetBy(allow: ParsedRule): boolean;
}

/** What an allow rule must name in order to cover this call. `isHeldBack` is asked of the server's other tools. */
export function demandOf(call: FileCall, isHeldBack: (tool: string) => boolean): Demand | undefined {
  const { tool } = call;
  // Rules from before these tools existed must not begin to allow what they were meant to keep out.
  const mustNameTool = tool === "delete" || (tool === "copy" && ["read", "write"].some(isHeldBack));
  const sensitive = sensitiveArguments(call);
  const [first] = sensitive.values();
  if (!first && !mustNameTool) return undefined;
  return {
    why: first
      ? `${first} holds credentials or is run by other programs, and no rule names it`
      : "no rule allows it by name",
    ofPath: first !== undefined,
    isMetBy: (rule) =>
      !(mustNameTool && rule.name.includes("*")) &&
      [...sensitive.keys()].every((key) => namesArgument(rule, key)),
  };
}

/** Each argument through which the call would change a sensitive path, with the name that makes it so. */
function sensitiveArguments(call: FileCall): Map<string, string> {
  const { server, tool, args } = call;
  const found = new Map<string, string>();
  const given = (CHANGED_PATHS[tool] ?? []).filter((argument) => argument in args);
  if (given.length === 0) return found;
  const [base = ""] = groundOf(server).likely;
  const root = follow(base) ?? base;
  // A dotfile is often a link into a folder of them, where it has another name.
  const linked = sensitivePaths.fixed.flatMap((name) => {
    const place = existsSync(join(root, name.split("/")[0] ?? "")) && follow(join(root, name));
    return place && place !== join(root, name) && !(root + sep).startsWith(place + sep)
      ? { name, place }
      : [];
  });
  const nameOf = (written: string) => {
    const real = follow(written) ?? written;
    return (
      sensitivePaths.find(written, root) ??
      sensitivePaths.find(real, root) ??
      linked.find(({ place }) => (real + sep).startsWith(place + sep))?.name
    );
  };
  for (const argument of given) {
    const name = pathsIn(call, argument)
      .map((path) => nameOf(resolve(root, path)))
      .find(Boolean);
    if (name) found.set(argument, name);
  }
  // Tidying tls.pem or talk.key away leaves it as closed as it was.
  const isKeyFile = (name: string) => /^[^./][^/]*\.(pem|key|p8|p12|pfx)$/.test(name);
  if (tool === "move" && !args.overwrite && found.size === 2 && [...found.values()].every(isKeyFile))
    found.clear();
  const taken = TAKEN_AWAY[tool];
  if (taken && given.includes(taken) && !found.has(taken)) {
    const path = resolve(root, String(args[taken]));
    const real = join(follow(dirname(path)) ?? path, basename(path));
    // The server itself refuses to delete a folder that holds credentials.
    const counts = (name: string) => (tool === "move" ? !isKeyFile(name) : !credentialPaths.find(name));
    const held =
      (real + sep).startsWith(join(root, sep)) &&
      real !== root &&
      (linked.find(({ place }) => place.startsWith(real + sep))?.name ?? heldIn(real, root, counts));
    if (held) found.set(taken, held);
  }
  // A folder brings what it holds to a new place.
  if (given.includes("to") && found.size === 0) {
    const [from = "", to = ""] = [args.from, args.to].map((path) => resolve(root, String(path)));
    const [source, target] = [follow(from) ?? from, follow(to) ?? to];
    // The server itself refuses what becomes sensitive only there.
    const counts = (name: string, path: string) =>
      (tool === "copy" || !isKeyFile(name)) && sensitivePaths.find(path, root) !== undefined;
    const brought = source.startsWith(join(root, sep)) && heldIn(source, root, counts, target);
    if (brought) found.set("to", brought);
  }
  return found;
}

/**
 * A sensitive name somewhere in the folder, were that at `place`.
 * What packages and git keep for themselves is not the user's.
 */
function heldIn(
  folder: string,
  root: string,
  counts: (name: string, path: string) => boolean,
  place = folder,
): string | undefined {
  const placed = (path: string) => place + path.slice(folder.length);
  const pending = [folder];
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    if (
      placed(next)
        .slice(root.length)
        .split(sep)
        .some((name) => name === "node_modules" || name === ".git")
    )
      continue;
    for (const entry of entriesOf(next)) {
      const path = join(next, entry.name);
      const name = sensitivePaths.find(placed(path), root);
      if (name && counts(name, path)) return name;
      if (entry.isDirectory()) pending.push(path);
    }
  }
  return undefined;
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
