import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { isLocked, lockPlace, tryLock } from "../../src/platform/lock.ts";
import { folder } from "../support/folder.ts";

function child(code) {
  const head = `import * as fs from "node:fs"; import { withLock } from ${JSON.stringify(resolve("dist/server.js"))};`;
  const started = spawn(process.execPath, ["--input-type=module", "-e", head + code], { stdio: "pipe" });
  onTestFinished(() => void started.kill("SIGKILL"));
  return started;
}

test("processes take turns, however long the path, and leave nothing behind", async () => {
  const dir = join(folder({ [`${"long".repeat(40)}/count`]: "0" }), "long".repeat(40));
  const [lock, count] = ["lock", "count"].map((name) => JSON.stringify(join(dir, name)));
  const adding = `for (let i = 0; i < 50; i++) await withLock(${lock}, async () => {
    const n = Number(await fs.promises.readFile(${count}, "utf8"));
    await fs.promises.writeFile(${count}, String(n + 1));
  });`;
  await Promise.all([1, 2, 3, 4].map(() => once(child(adding), "exit")));
  expect(fs.readFileSync(join(dir, "count"), "utf8")).toBe("200");
  expect(fs.readdirSync(dir)).toEqual(["count"]);
});

test("of those who try at once, exactly one gets it", async () => {
  const path = join(folder(), "lock");
  const taken = (await Promise.all([1, 2, 3, 4, 5].map(() => tryLock(path)))).filter(Boolean);
  expect(taken).toHaveLength(1);
  taken[0]();
  expect(await isLocked(path)).toBe(false);
});

test("a stopped holder keeps it, and a killed one loses it at once", async () => {
  const dir = folder();
  const path = join(dir, "lock");
  const holder = child(
    `await withLock(${JSON.stringify(path)}, () => new Promise(() => { console.log("held"); setInterval(() => {}, 1000); }));`,
  );
  await once(holder.stdout, "data");
  holder.kill("SIGSTOP");
  for (let i = 0; i < 600; i++) expect(await tryLock(path)).toBeUndefined();
  holder.kill("SIGKILL");
  await once(holder, "exit");
  expect(await isLocked(path)).toBe(false);
  (await tryLock(path))();
  expect(fs.readdirSync(dir)).toEqual([]);
});

test.runIf(process.platform === "linux")("a holder with no socket keeps it while it shows life", async () => {
  const place = lockPlace("lock");
  const dir = folder({ [`${place}/held/ticket`]: "", [`${place}/abandoned/claim`]: "" });
  expect(await tryLock(join(dir, "lock"))).toBeUndefined();
  const earlier = new Date(Date.now() - 11_000);
  fs.utimesSync(join(dir, place, "held/ticket"), earlier, earlier);
  (await tryLock(join(dir, "lock")))();
  expect(fs.readdirSync(dir)).toEqual([]);
});

test("a file or folder that a lock is named after is left as it is", async () => {
  const dir = folder({ "data/a": "kept" });
  for (const name of ["data", "data/a", "data/b"]) (await tryLock(join(dir, name)))();
  expect(fs.readdirSync(dir, { recursive: true })).toEqual(["data", "data/a"]);
  expect(fs.readFileSync(join(dir, "data/a"), "utf8")).toBe("kept");
});
