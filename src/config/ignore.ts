// Keeps a file of secrets out of git.
import { spawnSync } from "node:child_process";
import { basename, dirname } from "node:path";

/** The exit status, or null where there is no git. */
function git(file: string, ...args: string[]): number | null {
  return spawnSync("git", [...args, "--", basename(file)], { cwd: dirname(file), stdio: "ignore" }).status;
}

/** No line in .gitignore holds back a change to such a file. */
export function isTracked(file: string): boolean {
  return git(file, "ls-files", "--error-unmatch") === 0;
}

/** The line to add to the .gitignore beside `file`, which holds `text`. A folder may become a repository later. */
export function ignoreLine(file: string, text: string): string | undefined {
  const line = `/${basename(file)}`;
  const status = git(file, "check-ignore", "--quiet");
  const isListed = text.split(/\r?\n/).some((had) => had === line || had === basename(file));
  return status === 0 || (status !== 1 && isListed) ? undefined : line;
}
