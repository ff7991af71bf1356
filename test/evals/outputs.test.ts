// The files that an eval writes.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, lstatSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { BIN } from "../support/cli.ts";
import { evalProject, hello } from "./support.ts";

describe.skipIf(process.platform === "win32")("an eval's files", () => {
  const others = Array.from({ length: 40 }, (_, n) => hello(`${n} ${"&".repeat(90)}`));
  const suite = { cases: [hello("first", { trials: 10 }), ...others] };
  const shell = async ({ dir, env }, script, ...flags) => {
    const args = ["-c", script, "sh", process.execPath, BIN, "eval", "suite.json", ...flags];
    const child = spawn("sh", args, { cwd: dir, env });
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    return { code, stdout, stderr };
  };

  test.each([
    ["out.json", ["--out", "out.json", "--baseline", "out.json"]],
    ["junit.xml", ["--junit", "junit.xml"]],
    ["recordings/first.json", ["--record", "--case", "first"]],
  ])("%s is left whole when the disk is full", async (file, flags) => {
    const p = await evalProject(suite);
    const first = await p.evaluate("--out", "out.json", "--junit", "junit.xml", "--record");
    expect(first.code, first.stderr).toBe(0);
    const [before, names] = [p.read(file), readdirSync(p.dir, { recursive: true })];
    // There is room for a trial's journal, and not for these files.
    const full = await shell(p, 'ulimit -f 16; exec "$@"', ...flags);
    expect(full.stderr).toMatch(new RegExp(`Cannot write \\S*${file} .*left as it was`));
    expect(full.code).not.toBe(0);
    expect([p.read(file), readdirSync(p.dir, { recursive: true })]).toEqual([before, names]);
  });

  test("results are private, and a report that is there keeps its mode", async () => {
    const p = await evalProject({ cases: [hello()] });
    const files = ["out.json", "junit.xml"].map((name) => join(p.dir, name));
    const modes = async () => {
      await p.evaluate("--out", "out.json", "--junit", "junit.xml");
      return files.map((file) => statSync(file).mode & 0o777);
    };
    expect(await modes()).toEqual([0o600, 0o600]);
    for (const file of files) chmodSync(file, 0o644);
    expect(await modes()).toEqual([0o600, 0o644]);
  });

  test("a link stays a link, and a bad run does not replace the baseline through it", async () => {
    const p = await evalProject({ cases: [hello()] }, (_, { index }) => (index === 0 ? "Hello." : "No."));
    symlinkSync("base.json", join(p.dir, "link.json"));
    await p.evaluate("--out", "link.json");
    const good = p.read("base.json");
    expect(lstatSync(join(p.dir, "link.json")).isSymbolicLink()).toBe(true);
    expect((await p.evaluate("--out", "link.json", "--baseline", "base.json")).code).not.toBe(0);
    expect(p.read("base.json")).toBe(good);
  });

  test("a pipe is written to", async () => {
    const p = await evalProject({ cases: [hello()] });
    expect((await shell(p, '"$@" | cat', "--junit", "/dev/stdout")).stdout).toContain("</testsuites>");
  });
});
