// A config made ready to use: defaults filled in, variables expanded, paths absolute.
import type { ServerSettings, Settings } from "./schema.ts";

export interface StdioLaunch {
  transport: "stdio";
  /** A `module` or `builtin` server has become a Node command line by now. */
  command: string;
  args: string[];
  /** The server's own variables, without the basic environment. */
  env: Record<string, string>;
  cwd: string;
}

export interface HttpLaunch {
  transport: "http" | "sse";
  url: string;
  headers: Record<string, string>;
}

type LaunchKey = "command" | "url" | "type" | "args" | "env" | "envFile" | "cwd" | "headers" | "disabled";

export interface ServerConfig extends Omit<ServerSettings, LaunchKey> {
  name: string;
  launch: StdioLaunch | HttpLaunch;
}

export interface Config extends Omit<Settings, "mcpServers" | "$schema"> {
  /** The file it came from, if any. */
  path: string | undefined;
  /** The project's folder, which relative paths start from. */
  dir: string;
  /** A digest of the settings, where the path does not say what they are: for an object, or a session's servers. */
  fingerprint: string | undefined;
  /** Files that no tool may write. */
  guarded: string[];
  /** The enabled servers, sorted by name. */
  servers: ServerConfig[];
  /** Values to keep out of logs, journals and prompts, each mapped to the name that it goes by. */
  secrets: Map<string, string>;
  /** The variables that have a default, and whether each is set. */
  optional: Map<string, boolean>;
  /** By a setting's full name, the variables and files that its value takes. */
  sources: Map<string, string[]>;
  /** ANTHROPIC_API_KEY, from the environment or, if that has no credential, from `.env`. Never for `baseURL`. */
  anthropicKey?: string | undefined;
  /** ANTHROPIC_WORKSPACE_ID, from the environment or `.env`. Never for `baseURL`. */
  workspaceId?: string | undefined;
  /** Things the user should know that do not stop a run. */
  warnings: string[];
}
