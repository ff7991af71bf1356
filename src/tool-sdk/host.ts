// What the host tells a server about its surroundings, with defaults for other hosts.
import { resolve } from "node:path";
import * as z from "zod";
import { projectStateDir, stateDir } from "../platform/paths.ts";

export interface HostPaths {
  /** The folder of the agent's config. */
  project: string;
  /** Where toolhelm keeps runs, logins and memory. */
  home: string;
  /** The folder of the library's own `fileStore`, if it has one. */
  store?: string;
  /** The folder under `home` for what belongs to this project. It may not exist yet. */
  projectState: string;
  /** What the agent must not change: its config and the code of its servers. */
  protectedPaths: string[];
}

export function hostPaths(): HostPaths {
  const project = resolve(process.env.TOOLHELM_PROJECT || ".");
  return {
    project,
    home: stateDir(),
    store: process.env.TOOLHELM_STORE || undefined,
    projectState: projectStateDir(project),
    protectedPaths: protectedPaths(),
  };
}

function protectedPaths(): string[] {
  try {
    return z.array(z.string()).parse(JSON.parse(process.env.TOOLHELM_PROTECTED || "[]"));
  } catch (cause) {
    throw new Error('TOOLHELM_PROTECTED must be a JSON array of paths, such as ["/app/tools.ts"].', {
      cause,
    });
  }
}
