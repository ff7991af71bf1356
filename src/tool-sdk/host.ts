// What the host tells a server about its surroundings, with defaults for other hosts.
import { resolve } from "node:path";
import * as z from "zod";
import { projectStateDir, stateDir } from "../platform/paths.ts";

export interface HostPaths {
  /** The folder of the agent's config. */
  project: string;
  /** Where toolhelm keeps runs, logins and memory. */
  home: string;
  /** Other state that the agent must not read: a `fileStore`, and users' notes. */
  privatePaths: string[];
  /** The folder under `home` for what belongs to this project. It may not exist yet. */
  projectState: string;
  /** What the agent must not change: its config and the code of its servers. */
  protectedPaths: string[];
}

export function hostPaths(): HostPaths {
  const project = resolve(process.env.TOOLHELM_PROJECT || ".");
  return {
    project,
    // Without a home folder these two throw, and a server that needs neither still works.
    get home() {
      return stateDir();
    },
    privatePaths: pathsIn("TOOLHELM_PRIVATE"),
    get projectState() {
      return projectStateDir(project);
    },
    protectedPaths: pathsIn("TOOLHELM_PROTECTED"),
  };
}

function pathsIn(variable: string): string[] {
  try {
    return z.array(z.string()).parse(JSON.parse(process.env[variable] || "[]"));
  } catch (cause) {
    throw new Error(`${variable} must be a JSON array of paths, such as ["/app/tools.ts"].`, {
      cause,
    });
  }
}
