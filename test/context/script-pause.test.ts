// A script's call that needs approval pauses the run, wherever it runs.
import { existsSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BATCH, jsonl, rowsIn } from "../batch/support.ts";
import { errorOf, overStdio } from "../serve/support.ts";
import { agentWith, resultsIn } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scripted } from "../support/servers/index.ts";

const code = (source) => use("run_code", { code: source });
const firstId = (body) => body.messages[1].content.at(-1).id;
const FIRST = `
  console.log("began");
  await call("s.open", { n: 1 });
  try { await call("s.pay", { n: 2 }); } catch { await call("s.open", { n: "fallback" }); }
  return "all well";`;
const REST = 'return (await call("s.pay", { n: 2 })).text';

function shop(permissions = {}) {
  const server = scripted({ tools: { open: ({ n }) => `order ${n}`, pay: () => "paid" } });
  const config = {
    mcpServers: { s: { ...server.entry, stateless: true } },
    permissions: { allow: ["s.open"], ...permissions },
  };
  return { config, made: () => server.calls().map(({ name, arguments: args }) => `${name} ${args.n}`) };
}

async function paused(replies, permissions = {}) {
  const { config, made } = shop(permissions);
  const api = await standIn(replies);
  const p = project(config, { api });
  const first = await p.cli("run", "Go", "--json");
  expect(first.code).toBe(5);
  return { ...p, api, made, first, heard: () => resultsIn(api.requests[1]) };
}

test("catching the error hides no pause, and the printed command has the model do the rest", async () => {
  const { cli, api, made, first, heard } = await paused([code(FIRST), code(REST), "Paid."]);
  const [pending] = first.json.pending;
  expect(pending).toMatchObject({ tool: "pay", args: { n: 2 }, id: `${pending.parent}-2` });
  expect((await cli("show")).stdout).toMatch(/ {4}… s\.pay waiting for approval/);
  expect((await cli("resume")).code).toBe(5);
  expect([api.requests.length, made()]).toEqual([1, ["open 1"]]);

  expect(await cli(...first.json.resume.split(" ").slice(1))).toMatchObject({ code: 0, stdout: "Paid.\n" });
  expect(made()).toEqual(["open 1", "pay 2"]);
  for (const part of ["began", "Now allowed, and not yet made: s.pay.", 's.open {"n":1}: made'])
    expect(heard()[0].text).toContain(part);
  expect((await cli("replay", "--live-tools", "--allow", "s.pay", "--json")).json.replay).toBe("same");
  expect(made().slice(2)).toEqual(["open 1", "pay 2"]);
});

test("the next script can read what the stopped one was given", async () => {
  const read = (body) => code(`return (await readResult("${firstId(body)}-1")).text`);
  const { cli, api } = await paused((body, { turn }) => [() => code(FIRST), read, () => "No."][turn](body));
  await cli("resume", "--allow", "s.pay");
  expect(resultsIn(api.requests[2])).toMatchObject([{ text: "order 1" }]);
});

test.each(["tool", "id"])("--deny by %s is told to the model, and the run is not done", async (by) => {
  const { cli, made, first, heard } = await paused([code(FIRST), "I could not pay."]);
  const { json } = await cli("resume", "--json", "--deny", by === "id" ? first.json.pending[0].id : "s.pay");
  expect(json).toMatchObject({ exitCode: 6, reason: expect.stringContaining("s.pay was denied") });
  expect(heard()[0].text).toMatch(/Denied.*: s\.pay\./);
  expect(made()).toEqual(["open 1"]);
  expect((await cli("replay", "--json")).json.replay).toBe("same");
});

test.each(["tool", "id"])("under an ask rule, --allow by %s holds for that call, once", async (by) => {
  const { cli, made, first } = await paused([code(FIRST), code(REST), code(REST)], { ask: ["s.pay"] });
  expect((await cli("resume", "--allow", by === "id" ? first.json.pending[0].id : "s.pay")).code).toBe(5);
  expect(made()).toEqual(["open 1", "pay 2"]);
});

const DELETE = code('await call("files.delete", { path: "d", recursive: true })');
test.each([
  ["a script", DELETE, true],
  ["a direct call", use("files__delete", { path: "d", recursive: true }), true],
  ["a script, with nothing changed", DELETE, false],
])("an approval that passes to %s holds for what was shown", async (_, again, changed) => {
  const api = await standIn([DELETE, again, "Over."]);
  const mcpServers = { files: { builtin: "files", args: ["."] } };
  const { cli, dir } = project({ mcpServers }, { api, files: { "d/junk": "" } });
  const { json } = await cli("run", "Go", "--json");
  if (changed) writeFileSync(join(dir, "d/thesis"), "");
  const { code } = await cli("resume", "--allow", json.pending[0].id);
  expect([code, existsSync(join(dir, "d"))]).toEqual([changed ? 6 : 0, changed]);
  expect(resultsIn(api.requests[2])[0].text.includes("changed since it was shown")).toBe(changed);
});

test("an approval by the tool's name does not follow a new link", async () => {
  const edit = code('await call("files.edit", { path: "a", oldText: "10", newText: "12" })');
  const api = await standIn([edit, edit, "Over."]);
  const mcpServers = { files: { builtin: "files", args: ["."] } };
  const { cli, dir, read } = project({ mcpServers }, { api, files: { a: "10\n", ".bashrc": "10\n" } });
  await cli("run", "Go");
  rmSync(join(dir, "a"));
  symlinkSync(".bashrc", join(dir, "a"));
  expect([(await cli("resume", "--allow", "files.edit")).code, read(".bashrc")]).toEqual([6, "10\n"]);
});

test("calls asked for together wait together, and nothing behind them starts", async () => {
  const all = 'await Promise.allSettled([1, 2, 3].map((n) => call(n < 3 ? "s.pay" : "s.open", { n })))';
  const { cli, made, first, heard } = await paused([[code(all), use("s__open", { n: 4 })], "Stopping."]);
  expect(first.json.pending.map(({ args }) => args.n)).toEqual([1, 2]);
  expect((await cli("resume", "--allow", "s.pay")).code).toBe(6);
  expect(heard()[1].text).toMatch(/^Not started.*s\.open {"n":3}: not made/s);
  expect(made()).toEqual([]);
});

test("a call that nobody awaited pauses too, and a message goes ahead of it", async () => {
  const { cli, api, made } = await paused([code('call("s.pay", { n: 2 }); return "sent"'), "Dropped."]);
  expect(await cli("resume", "last", "Never mind")).toMatchObject({ code: 0, stdout: "Dropped.\n" });
  expect(JSON.stringify(api.requests[1].messages)).not.toContain("Now allowed");
  expect(made()).toEqual([]);
  expect((await cli("replay", "--json")).json.replay).toBe("same");
});

test("a long list of what was done is stored whole", async () => {
  const many = 'for (let n = 0; n < 400; n++) await call("s.open", { n }); await call("s.pay", { n: 0 })';
  const last = (body) => code(`return (await readResult("calls-${firstId(body)}")).text.split("\\n").length`);
  const { cli, api } = await paused((body, { turn }) => [() => code(many), last, () => "No."][turn](body));
  await cli("resume", "--allow", "s.pay");
  expect(resultsIn(api.requests[2])).toMatchObject([{ text: "401" }]);
});

test("the library asks once for each opening, and an answer that comes later holds", async () => {
  const { config, made } = shop();
  const { agent } = await agentWith([code(FIRST), code(REST), "Paid."], config);
  const session = await agent.session();
  const asked = [];
  const answering = (answer) => ({ approve: ({ tool }) => asked.push(tool) && answer });
  expect((await session.send("Go", answering("later"))).outcome).toBe("paused");
  expect((await session.history()).at(-1)).toMatchObject({ tool: "s.pay", status: "pending" });
  expect((await session.send(undefined, answering(true))).outcome).toBe("done");
  expect([asked, made()]).toEqual([
    ["pay", "pay"],
    ["open 1", "pay 2"],
  ]);
});

test("a batch's row waits, and goes on when the batch is run with --allow", async () => {
  const { config, made } = shop();
  const api = await standIn([code(FIRST), code(REST), "Paid."]);
  const p = project(config, { api, files: { "in.jsonl": jsonl([{ id: "a", task: "Go" }]) } });
  await p.cli(...BATCH);
  expect(rowsIn(p)).toMatchObject([{ outcome: "paused" }]);
  expect((await p.cli(...BATCH, "--allow", "s.pay")).code).toBe(0);
  expect(made()).toEqual(["open 1", "pay 2"]);
});

test("serve tells its caller the command, and that works", async () => {
  const { config, made } = shop();
  const p = project(config, { api: await standIn([code(FIRST), code(REST), "Paid."]) });
  const { call, client } = await overStdio(p);
  const [, command] = /toolhelm (resume .*)/.exec(errorOf(await call("run", { task: "Go" })));
  await client.close();
  expect(await p.cli(...command.split(" "))).toMatchObject({ code: 0, stdout: "Paid.\n" });
  expect(made()).toEqual(["open 1", "pay 2"]);
});
