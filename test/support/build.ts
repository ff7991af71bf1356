// Tests start the built command and its child processes, so they never run against a stale bundle.
import { execFileSync } from "node:child_process";

export default function build() {
  // Vitest runs this once for the root and once for each project.
  if (process.env.TOOLHELM_TEST_BUILT) return;
  execFileSync(process.execPath, ["scripts/build.mjs", "--no-types"], { stdio: "inherit" });
  process.env.TOOLHELM_TEST_BUILT = "1";
}
