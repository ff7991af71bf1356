// Runs a page's examples as they are written.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { BIN } from "../support/cli.ts";
import { folder } from "../support/folder.ts";

export function blocks(page, language) {
  const fence = new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms");
  return [...readFileSync(`docs/${page}.md`, "utf8").matchAll(fence)].map((match) => match[1]);
}

/** A PATH that has `toolhelm` on it. */
export function installed() {
  const bin = folder();
  symlinkSync(BIN, join(bin, "toolhelm"));
  return { PATH: bin + delimiter + process.env.PATH };
}

/** `stop` ends the script and all that it started. */
export function shell(where, script) {
  const child = spawn("sh", ["-ec", script], { cwd: where.dir, env: where.env, detached: true });
  child.stdin.end();
  const seen = { output: "" };
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (chunk) => {
      seen.output += chunk;
    });
  const done = once(child, "close");
  return { seen, done, stop: () => process.kill(-child.pid) && done };
}
