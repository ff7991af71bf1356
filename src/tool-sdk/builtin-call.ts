// What the host and its built-in servers tell each other about a call, in `_meta`, and the names that they share.
import type { Author } from "../undo/log.ts";

export const CALL_KEY = "toolhelm/call";
/** In a result: its value for a script, which the model is not shown beside the text. */
export const DATA_KEY = "toolhelm/data";
/** In a memory's folder, for its users' notes. Every files server hides this name, whatever its config says. */
export const USERS_FOLDER = ".toolhelm-users";
/** In a result: words for the model that are no part of its value. */
export const NOTE_KEY = "toolhelm/note";

/** A deny or ask rule's paths, as folded globs over absolute paths. */
export interface Bar {
  rule: string;
  globs: string[];
}

export interface BuiltinCall {
  id: string;
  /** The name of the run's undo log. */
  log: string;
  author: Author;
  /** A script makes the call, and needs the whole result. */
  script?: boolean;
  /** By argument: what the call must not reach through that path. */
  bars?: Record<string, Bar[]>;
  /** A rule names the path that the call reads, which opens a credential file. */
  named?: boolean;
}

/** The data that a server's unlisted `preview` tool gives about a call. */
export interface Preview {
  /** For a person. */
  diff?: string;
  /** A digest that changes when the call's target or effect does. */
  effect?: string;
}
