// npm runs this after `npm ci`, before `npm pack`, and in its temporary clone when installing from git.
import { execSync } from "node:child_process";
import { lstatSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { join } from "node:path";

// For `npm install -g GIT_URL`, npm passes --global on to the install that should fetch the clone's build
// tools. That fetches none, and replaces the package's folder with a link to the clone, which is about to be
// deleted. Dependencies being unpacked into that folder would be lost, which is why package.json has
// bundleDependencies: npm unpacks a package that has any before it starts on the rest.
if (process.env._PACOTE_NO_PREPARE_ && process.env.npm_config_global === "true") {
  const lib = process.platform === "win32" ? "" : "lib";
  const target = join(process.env.npm_config_global_prefix, lib, "node_modules/toolhelm");
  if (
    lstatSync(target, { throwIfNoEntry: false })?.isSymbolicLink() &&
    realpathSync(target) === realpathSync(".")
  ) {
    unlinkSync(target);
    mkdirSync(target);
  }
  execSync("npm ci --include=dev --global=false --prefix=. --ignore-scripts --no-audit --no-fund", {
    stdio: "inherit",
  });
}
await import("./build.mjs");
