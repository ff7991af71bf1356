// The example web service, on PostgreSQL and in Chromium, and the library under many sessions.
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { transformSync } from "esbuild";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { standIn, textOf, use } from "../support/api/vitest.ts";
import { folder } from "../support/folder.ts";
import { startPostgres } from "./servers.ts";

let postgres: Awaited<ReturnType<typeof startPostgres>>;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

function model({ messages }) {
  const [last] = messages.at(-1).content;
  if (last.type === "tool_result") return `<b>${textOf(last)}</b>`;
  if (last.text.startsWith("ada: List")) return use("shop__list_orders", { customer: "ada" });
  const [, user, order, other] = /^(\w+): Refund (\d+)(?: for (\w+))?/.exec(last.text);
  return use("shop__refund", { customer: other ?? user, order: Number(order) });
}

async function site() {
  const api = await standIn(model, { keepRequests: false });
  const [dir, HOME] = [folder(), folder()];
  cpSync("config/examples/service", dir, { recursive: true });
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(resolve("."), join(dir, "node_modules/toolhelm"));
  // Node 20 runs no TypeScript.
  writeFileSync(
    join(dir, "server.mjs"),
    transformSync(readFileSync(join(dir, "server.ts")), { loader: "ts" }).code,
  );
  const env = { PATH: process.env.PATH, HOME, ...api.env, DATABASE_URL: await postgres.database() };
  async function start() {
    const child = spawn(process.execPath, ["server.mjs"], {
      cwd: dir,
      env: { ...env, USERS: "ada:ada-token,bo:bo-token", PORT: "0" },
      stdio: ["ignore", "pipe", "inherit"],
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    const url = String((await once(child.stdout, "data"))[0]).trim();
    async function send(user, chat, body?) {
      const init = {
        headers: { authorization: `Bearer ${user}-token` },
        ...(body && { method: "POST", body: JSON.stringify(body) }),
      };
      const text = await (await fetch(`${url}/chats/${chat}`, init)).text();
      const last = JSON.parse(text.trim().split("\n").at(-1));
      return last.result ?? last;
    }
    return { url, send, stop: () => child.kill() && once(child, "exit") };
  }
  return { dir, env, start };
}

test("an approval reaches another copy of the service, and holds for its user alone", async () => {
  const { env, start } = await site();
  const first = await start();
  const { pending } = await first.send("ada", "c1", { message: "Refund 7" });
  expect(await first.stop()).toEqual([0, null]);

  const { url, send } = await start();
  expect(await send("bo", "c1")).toEqual([]);
  expect((await fetch(`${url}/chats/c1`)).status).toBe(401);
  expect((await send("ada", "c1", { call: "another", choice: "once" })).outcome).toBe("paused");
  expect((await send("ada", "c1", { call: pending[0].id, choice: "always" })).answer).toContain(
    "Refunded order 7",
  );
  expect((await send("ada", "c2", { message: "Refund 8 for bo" })).answer).toContain(
    "that is another customer",
  );
  expect((await send("bo", "c1", { message: "Refund 8" })).outcome).toBe("paused");
  expect((await send("ada", "c1")).map(({ role }) => role)).toEqual(["user", "tool", "assistant"]);
  expect(readdirSync(env.HOME)).toEqual([]);
});

test("the page asks, and shows the streamed answer as text", async () => {
  const { url } = await (await site()).start();
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(url);
  await page.fill("[name=token]", "ada-token");
  await page.fill("[name=message]", "Refund 7");
  await page.click("text=Send");
  await page.click("button:text('once')");
  await page.waitForSelector("text=</b>");
  expect(await page.locator("main p").allTextContents()).toEqual(["> Refund 7", "<b>Refunded order 7.</b>"]);
});

test("1,000 open sessions on a shared server take under 300 MB", { timeout: 300_000 }, async () => {
  const { dir, env } = await site();
  const program = `
    import { createAgent, postgresStore } from "toolhelm";
    const config = { mcpServers: { shop: { module: "./shop.ts" } }, permissions: { allow: ["shop.*"] } };
    const agent = createAgent(config, { store: postgresStore(process.env.DATABASE_URL) });
    const sessions = await Promise.all(Array.from({ length: 1000 }, (_, n) => agent.session({ user: "u" + n })));
    let calls = 0;
    for (let at = 0; at < 1000; at += 50)
      for (const result of await Promise.all(sessions.slice(at, at + 50).map((it) => it.send("ada: List my orders"))))
        calls += result.outcome === "done" ? result.calls : 0;
    console.log(JSON.stringify({ calls, peakMb: process.resourceUsage().maxRSS / 1024 }));
    await agent.close();`;
  writeFileSync(join(dir, "many.mjs"), program);
  const { stdout } = await promisify(execFile)(process.execPath, ["many.mjs"], { cwd: dir, env });
  console.log(stdout);
  expect(JSON.parse(stdout).calls).toBe(1000);
  expect(JSON.parse(stdout).peakMb).toBeLessThan(300);
});
