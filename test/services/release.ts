// Builds the release with format 1. This needs git.
import { execFileSync, execSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join, resolve } from "node:path";

const RELEASE = "0467c09";

export function buildRelease(dir) {
  execSync(`git archive ${RELEASE} | tar -x -C "${dir}"`);
  symlinkSync(resolve("node_modules"), join(dir, "node_modules"));
  execFileSync(process.execPath, ["scripts/build.mjs", "--no-types"], { cwd: dir });
}
