// Keeps a run from going on with a server that now points somewhere else: another folder, database or address.
import { nameOf } from "../../config/document.ts";
import type { ServerConfig } from "../../config/types.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { Targets } from "../../core/facts.ts";
import { canonical } from "../../core/json.ts";
import { isMidStep } from "../../core/submitted.ts";
import { foldersOf, settingsOf } from "../../policy/server-settings.ts";
import { keyedDigest } from "../../store/keyed-digest.ts";
import type { Run } from "./run.ts";

export interface TargetCheck {
  /** To put on record, if they are new. */
  targets?: Targets;
  /** For the model. */
  note?: string;
  /** For the user. */
  warning?: string;
}

/** After the name of a setting, for the folder that it leads to. */
const FOLDER = " folder";

/** Runs of one config nearly always have the same digests. */
const latest = new WeakMap<ServerConfig, { inputs: string; digests: Record<string, string> }>();

/** Throws if a server has moved since the run last went on, unless that is `accepted`. */
export async function checkTargets(run: Run, accepted = false): Promise<TargetCheck> {
  const { config, redactor, store, transient } = run.parts;
  if (transient || config.servers.length === 0) return {};
  const digest = await keyedDigest(store.records);
  const key = digest("");
  const digestsOf = (server: ServerConfig) => {
    const texts = settingsOf(server, redactor);
    for (const [name, path] of foldersOf(server)) texts.push([name + FOLDER, path]);
    const inputs = JSON.stringify([key, texts]);
    let known = latest.get(server);
    if (known?.inputs !== inputs)
      known = { inputs, digests: Object.fromEntries(texts.map(([name, text]) => [name, digest(text)])) };
    latest.set(server, known);
    return known.digests;
  };
  const now = Object.fromEntries(config.servers.map((server) => [server.name, digestsOf(server)]));
  const before = run.history.targets;
  if (before?.key !== key) {
    const warning =
      before &&
      "This run comes from another store, so nobody can tell whether its servers' settings have changed.";
    return { targets: { key, servers: now }, warning };
  }

  // A server that is left out for a while is still held to its target when it comes back.
  const targets = { key, servers: { ...before.servers, ...now } };
  if (canonical(targets) === canonical(before)) return {};
  const changes = Object.entries(now).flatMap(([server, settings]) => {
    const old = Object.hasOwn(before.servers, server) ? before.servers[server] : undefined;
    if (!old || neverStarted(run, server)) return [];
    const differing = Object.keys({ ...old, ...settings }).filter((name) => old[name] !== settings[name]);
    const isLinkMoved = (name: string) =>
      old[name] && settings[name] && differing.every((one) => one.endsWith(FOLDER));
    // A folder that has been made or removed has not moved, and a changed setting is reason enough.
    return differing
      .filter((name) => !name.endsWith(FOLDER) || isLinkMoved(name))
      .map((setting) => ({ server, setting }));
  });
  if (changes.length === 0) return { targets };
  if (accepted) {
    // A note would waste the reply that is on its way. Only a call, or a memory's notes, can have told it of old data.
    const isMemory = (name: string) =>
      config.servers.some((one) => one.name === name && one.builtin === "memory");
    const hasLearned = run.history.callIds.size > 0 || changes.some(({ server }) => isMemory(server));
    if (isMidStep(run.history.state) && !hasLearned) return { targets };
    const names = [...new Set(changes.map(({ server }) => `"${server}"`))].join(", ");
    const note = `The settings of these servers have changed: ${names}. They may now work on other data than before, so check what you learned from them before you rely on it.`;
    return { targets, note };
  }
  const lines = changes.map(({ server, setting }) => {
    const place = `${nameOf(["mcpServers", server])}.${setting}`;
    const folders = config.servers.flatMap((one) => (one.name === server ? foldersOf(one) : []));
    const [, path] = folders.find(([name]) => name + FOLDER === setting) ?? [];
    if (path) return `  ${place.slice(0, -FOLDER.length)}, which now leads to ${path}`;
    const variables = config.sources.get(place) ?? [];
    return `  ${place}${variables.length > 0 ? `, which takes ${variables.join(" and ")}` : ""}`;
  });
  throw new ToolhelmError(
    "config",
    `Run ${run.id} would go on with a server that may point somewhere else. Changed since it last ran:\n${lines.join("\n")}\nPut that back, or go on as it is with --accept-changes (in the library, acceptChanges).`,
  );
}

/** To mend the settings of a server that would not start is no move. */
function neverStarted({ history }: Run, server: string): boolean {
  const wasTried = history.setup !== undefined || history.state.ended?.outcome === "unavailable";
  return wasTried && ![...history.tools.values()].some(({ source }) => source?.server === server);
}
