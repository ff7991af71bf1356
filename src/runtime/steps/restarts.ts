// A server that has restarted has lost what the model set up on it, such as the database in use. The model is told
// before it next chooses, and what it chose before it knew is not sent.
import type { ServerConfig } from "../../config/types.ts";
import { notStarted, type Outcome } from "../../core/outcomes.ts";
import { BY_RESTART, COOKIE_SESSION, NO_SESSION } from "../../core/server-sessions.ts";
import { isMidStep } from "../../core/submitted.ts";
import type { Run } from "./run.ts";
import type { Vetted } from "./vet.ts";

/** The sessions that the run has had with `server`, other than `current`, whose end the model has not heard of. */
function endedSessions(run: Run, server: ServerConfig, current: string | undefined): string[] {
  if (server.builtin || server.stateless) return [];
  return [...run.history.sessions.used].flatMap(([id, tool]) =>
    id !== current && serverOf(run, tool) === server.name ? id : [],
  );
}

/** Either name may hold dots, and a restart may have taken the tool off the list. */
function serverOf({ parts, catalog }: Run, tool: string): string | undefined {
  const named = parts.config.servers.filter(({ name }) => tool.startsWith(`${name}.`));
  return (catalog?.named(tool)?.server ?? named.at(-1))?.name;
}

/** Whether `server` is, in `session`, as the model left it. */
export function isAsLeft(run: Run, server: ServerConfig, session: string): boolean {
  // A new connection has no cookies yet, and so looks like one to a server that keeps nothing.
  return endedSessions(run, server, session).every(
    (ended) => session === NO_SESSION && !ended.startsWith(COOKIE_SESSION),
  );
}

export function heldBack({ name }: ServerConfig): Outcome {
  const next = "Set up again whatever this call depends on, if anything, and then make the same call again.";
  return { ...notStarted(`the server "${name}" restarted after you last used it`, next), by: BY_RESTART };
}

/** Comes with a round's results, and before each request to the model. */
export async function tellOfRestarts(run: Run): Promise<void> {
  const { history, parts } = run;
  const { midTurn, next } = history.state;
  // In the middle of the model's turn, only a result can carry a note.
  if (history.sessions.used.size === 0 || ((midTurn || isMidStep(history.state)) && next !== "calls")) return;
  const lost = parts.config.servers.flatMap((server) => {
    const ended = endedSessions(run, server, parts.servers.sessionOf(server));
    return ended.length > 0 ? { name: `"${server.name}"`, ended } : [];
  });
  if (lost.length === 0) return;
  const names = lost.map(({ name }) => name).join(", ");
  await run.record({
    type: "note",
    text: `Restarted since you last used ${lost.length > 1 ? "them" : "it"}: ${names}. Whatever a server held in memory, such as a chosen database or folder, an open page or a login, is gone. Set that up again before you rely on it.`,
    sessionsEnded: lost.flatMap(({ ended }) => ended),
  });
}

/** The approval of a call that was then held back passes to the same call, for the effect that was shown. */
export async function carryApproval(run: Run, id: string, { tool, args }: Vetted): Promise<void> {
  const { sessions, conversation } = run.history;
  const held = sessions.heldApproval(tool.id, tool.hash, () => run.parts.redactor.clean(args));
  if (!held || conversation.records.get(id)?.decision) return;
  const { hash, effect, choice, by } = held;
  await run.record({ type: "decision", id, tool: tool.id, hash, effect, choice, by, from: held.id });
}
