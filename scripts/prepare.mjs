// npm runs this after `npm ci`, before `npm pack`, and in its temporary clone when installing from git.
import { execSync } from "node:child_process";
import { copyFileSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { join } from "node:path";

const install = (which, cwd) =>
  execSync(`npm ci ${which} --global=false --prefix=. --ignore-scripts --no-audit --no-fund`, {
    cwd,
    stdio: "inherit",
  });

// For `npm install -g GIT_URL`, npm passes --global on to the install that should fetch the clone's build
// tools. That fetches none. It also replaces the package's folder, and the dependencies already unpacked
// there, with a link to the clone, which is about to be deleted.
if (process.env._PACOTE_NO_PREPARE_ && process.env.npm_config_global === "true") {
  const target = join(
    process.env.npm_config_global_prefix,
    process.platform === "win32" ? "" : "lib",
    "node_modules/toolhelm",
  );
  const linked =
    lstatSync(target, { throwIfNoEntry: false })?.isSymbolicLink() &&
    realpathSync(target) === realpathSync(".");
  if (linked) {
    unlinkSync(target);
    mkdirSync(target, { recursive: true });
  }
  install("--include=dev");
  if (linked) {
    for (const file of ["package.json", "package-lock.json"]) copyFileSync(file, join(target, file));
    install("--omit=dev --include=prod", target);
  }
}
await import("./build.mjs");
