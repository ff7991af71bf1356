// npm runs this after `npm ci`, before `npm pack`, and in its temporary clone when installing from git.
import { execSync } from "node:child_process";
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { join } from "node:path";

// For `npm install -g GIT_URL`, npm passes --global on to the install that should fetch the clone's build
// tools. So it fetches none, and links the clone itself into the global folder.
if (process.env._PACOTE_NO_PREPARE_ && process.env.npm_config_global === "true") {
  if (!existsSync("node_modules")) {
    execSync("npm ci --global=false --include=dev --ignore-scripts --no-audit --no-fund", {
      stdio: "inherit",
    });
  }
  // The package would be unpacked through that link, into a clone that is then deleted.
  const link = join(execSync("npm root --global", { encoding: "utf8" }).trim(), "toolhelm");
  if (
    lstatSync(link, { throwIfNoEntry: false })?.isSymbolicLink() &&
    realpathSync(link) === realpathSync(".")
  ) {
    unlinkSync(link);
    mkdirSync(link);
  }
}
await import("./build.mjs");
