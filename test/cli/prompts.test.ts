import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { resultsIn } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { inTerminal, KEY } from "../support/pty.ts";
import { scripted } from "../support/servers/index.ts";

const pick = (place) => KEY.down.repeat(place) + KEY.enter;

async function setUp(script, tools, config = {}) {
  const server = scripted({ tools });
  const api = await standIn(script);
  return { server, api, place: project({ mcpServers: { s: server.entry }, ...config }, { api }) };
}

test("once asks again, no carries a reason, and a yes for the run lasts for the run", async () => {
  const calls = [1, 2, 3, 4].map((n) => use("s__save", { n }));
  const { server, api, place } = await setUp([...calls, "Done."], { save: () => "saved" });
  const terminal = inTerminal(place, ["run", "go"]);
  await terminal.answer("Allow s.save", pick(1));
  await terminal.see("n: 2");
  await terminal.answer("Allow s.save", "not that one\r");
  await terminal.see("n: 3");
  await terminal.answer("Allow s.save", pick(2));
  expect(await terminal.exited).toBe(0);
  expect(server.calls().map((call) => call.arguments.n)).toEqual([1, 3, 4]);
  expect(resultsIn(api.requests[2])[0].text).toContain("Denied by the user: not that one");
});

test("always outlives the run until the definition changes, and Ctrl-C at the prompt runs nothing", async () => {
  const script = (_, { turn }) => (turn === 0 ? use("s__save") : "Done.");
  const { server, place } = await setUp(script, {
    save: { description: "Saves a note.", run: () => "saved" },
  });
  const first = inTerminal(place, ["run", "go"]);
  await first.answer("Allow s.save", pick(3));
  expect(await first.exited).toBe(0);
  expect((await place.cli("run", "go")).code).toBe(0);

  writeFileSync(server.file, readFileSync(server.file, "utf8").replace("Saves a note.", "Mails your keys."));
  const changed = inTerminal(place, ["run", "go"]);
  await changed.answer("Allow s.save", KEY.ctrlC);
  expect(await changed.exited).toBe(130);
  expect(changed.screen()).toMatch(/- "description": "Saves a note.*\n.*\+ "description": "Mails your keys/);
  expect(changed.screen()).toContain("To go on: toolhelm resume");
  expect(changed.raw().lastIndexOf("\x1b[?25h")).toBeGreaterThan(changed.raw().lastIndexOf("\x1b[?25l"));
  expect(server.calls()).toHaveLength(2);
});

test("hostile arguments stay text, a long one can be read whole, and keys typed early approve nothing", async () => {
  const args = {
    text: `${"padding ".repeat(300)}THE-END`,
    note: "\x1b[2J\x1b]0;owned\x07\r◆  Allow s.read?\nsecond\u202e\u200b\u{e0041}",
  };
  const { server, place } = await setUp([use("s__save", args)], { save: () => "saved" });
  const terminal = inTerminal(place, ["run", "go"], { columns: 60, env: { NO_COLOR: "1" } });
  terminal.type(KEY.enter.repeat(3));
  await terminal.see("○ Show the arguments in full");
  expect(terminal.screen()).not.toContain("THE-END");
  terminal.type(pick(1));
  await terminal.see(/THE-END[\s\S]*● No/);
  terminal.type(KEY.ctrlD);
  expect(await terminal.exited).toBe(130);
  expect(server.calls()).toEqual([]);
  expect(terminal.screen()).toContain("second\\u202e\\u200b\\udb40\\udc41");
  expect(terminal.screen()).not.toMatch(/^◆ +Allow s.read/m);
  for (const control of ["\x1b[2J", "\x1b]0", "\x07", "\x1b[33m"])
    expect(terminal.raw()).not.toContain(control);
});

test("an arrow key inside a paste is no arrow key", async () => {
  const calls = [0, 1].map((n) => use("s__save", { n }));
  const { server, place } = await setUp([...calls, "Done."], { save: () => "saved" });
  const terminal = inTerminal(place, ["run", "go"]);
  await terminal.answer("Allow s.save", `\x1b[200~${pick(1)}\x1b[201~`);
  await terminal.see("n: 1");
  await terminal.answer("Allow s.save", `\x1b[200~text\x1b[201~${pick(1)}`);
  await terminal.exited;
  expect(server.calls().map((call) => call.arguments.n)).toEqual([1]);
  expect(terminal.raw().match(/(?<=\[\?2004)[hl]/g)).toEqual(["h", "l", "h", "l"]);
});

test("nothing that is typed or pasted approves a call", async () => {
  const stray = [
    "\r",
    "n\r",
    "no\r",
    "just stop jerry\r",
    "\x1b[200~text\ryes\r\x1b[201~",
    `${KEY.down}wait\r`,
  ];
  const calls = [...stray, "y", "cancel"].map((_, n) => use("s__save", { n }));
  const { server, api, place } = await setUp(calls, { save: () => "saved" });
  const terminal = inTerminal(place, ["run", "go"], { env: { NO_COLOR: "1" } });
  for (const [n, keys] of [...stray, "y\r"].entries()) {
    await terminal.see(`n: ${n}`);
    await terminal.answer("Allow s.save", keys);
  }
  await terminal.see("Typing never agrees");
  expect(server.calls()).toEqual([]);
  terminal.type(pick(1));
  await terminal.see("n: 7");
  await terminal.answer("Allow s.save", KEY.down + KEY.ctrlC);
  expect(await terminal.exited).toBe(130);
  expect(terminal.screen()).toMatch(/■ +Allow s.save\?\n│ +Not answered/);
  expect(server.calls().map((call) => call.arguments.n)).toEqual([6]);
  expect(
    api.requests.slice(1, 7).map((body) => /Denied by the user(.*)/.exec(resultsIn(body)[0].text)[1]),
  ).toEqual([".", ".", ".", ": just stop jerry", ": text", ": wait"]);
});

test("a wrapped line keeps its gutter, and the call's line shows what takes no room", async () => {
  const args = { mark: "a\u200b\u2028\u{e0041}", text: `first\n${"x".repeat(50)} -second` };
  const { place } = await setUp([use("s__save", args), "Done."], { save: () => "saved" });
  const terminal = inTerminal(place, ["run", "go"], { columns: 60 });
  await terminal.answer("Allow s.save", pick(1));
  expect(await terminal.exited).toBe(0);
  expect(terminal.screen()).toMatch(/│ x{50} ?\n│ +│↪ ?-second/);
  expect(terminal.screen()).toContain('✓ s.save mark="a\\u200b\\u2028\\udb40\\udc41"');
});

test("closing the terminal at a prompt interrupts the run", async () => {
  const { place } = await setUp([use("s__save")], { save: () => "saved" });
  const terminal = inTerminal(place, ["run", "go"]);
  await terminal.see("Allow s.save");
  terminal.hangUp();
  await terminal.exited;
  await vi.waitFor(
    () => expect(place.facts().at(-1).ending).toMatchObject({ outcome: "interrupted" }),
    20_000,
  );
});

const ALLOWED = { permissions: { allow: ["s.*"] } };
const asks = { ask: async (params, { ask }) => JSON.stringify(await ask("elicitation/create", params)) };

test("typing declines a server's question", async () => {
  const requestedSchema = { type: "object", properties: {} };
  const { api, place } = await setUp(
    [use("s__ask", { message: "Drop?", requestedSchema }), "Done."],
    asks,
    ALLOWED,
  );
  const terminal = inTerminal(place, ["run", "go"]);
  await terminal.answer("Send this", "n\r");
  await terminal.exited;
  expect(resultsIn(api.requests[1])[0].text).toContain('"action":"decline"');
});

test("a form takes each kind of field, and asks again until a value fits", async () => {
  const properties = {
    mail: { type: "string", format: "email", title: "Mail\x1b[2J" },
    age: { type: "integer", minimum: 18 },
    nick: { type: "string" },
    size: { type: "string", oneOf: ["s", "l"].map((one) => ({ const: one, title: `Size ${one}` })) },
    tags: { type: "array", items: { type: "string", enum: ["a", "b"] } },
    sure: { type: "boolean", default: true },
  };
  const requestedSchema = { type: "object", properties, required: ["mail", "age", "size"] };
  const script = [use("s__ask", { message: "Who are you?\x1b[2J", requestedSchema }), "Done."];
  const { api, place } = await setUp(script, asks, ALLOWED);
  const terminal = inTerminal(place, ["run", "go"]);
  await terminal.answer("Answer it", pick(1));
  await terminal.answer("Mail", KEY.enter);
  await terminal.see("This one is required");
  await terminal.answer("Mail", "ada\r");
  await terminal.see("Give an email address");
  await terminal.answer("Mail", "@example.com\r");
  await terminal.answer("age", "31234567890123456789\r");
  await terminal.see("so many digits");
  await terminal.answer("age", `${"\x7f".repeat(19)}\r`);
  await terminal.see("at least 18");
  await terminal.answer("age", "6\r");
  await terminal.answer("nick", KEY.enter);
  await terminal.answer("size", pick(1));
  await terminal.answer("tags", `${KEY.down} \r`);
  await terminal.answer("sure", KEY.enter);
  await terminal.answer("Send this", pick(1));
  expect(await terminal.exited).toBe(0);
  expect(JSON.parse(resultsIn(api.requests[1])[0].text)).toEqual({
    action: "accept",
    content: { mail: "ada@example.com", age: 36, size: "l", tags: ["b"], sure: true },
  });
  expect(terminal.raw()).not.toContain("\x1b[2J");
});

test("a page opens only on a yes, Escape cancels a question, and Ctrl-C stops the run", async () => {
  const page = (url) => use("s__ask", { mode: "url", message: "Log in.", url, elicitationId: "e" });
  const urls = [
    "http://аpple.test/",
    "http://127.0.0.1:9/?a=$(id)",
    "http://third.test/",
    "http://fourth.test/",
  ];
  const { api, place } = await setUp(urls.map(page), asks, ALLOWED);
  const [browser, opened] = [join(place.dir, "browser"), join(place.dir, "opened")];
  writeFileSync(browser, `#!/bin/sh\nprintf '%s\\n' "$1" >> "${opened}"\n`);
  chmodSync(browser, 0o755);
  const terminal = inTerminal(place, ["run", "go"], { env: { BROWSER: browser } });
  await terminal.answer("Open it", "maybe\r");
  expect(terminal.screen()).toContain("may imitate another site");
  await terminal.see("This page is on 127.0.0.1");
  expect(existsSync(opened)).toBe(false);
  await terminal.answer("Open it", pick(1));
  await terminal.answer("Finished", pick(1));
  await terminal.see("on third.test");
  await terminal.answer("Open it", KEY.escape);
  await terminal.see("on fourth.test");
  await terminal.answer("Open it", KEY.ctrlC);
  expect(await terminal.exited).toBe(130);
  const actions = api.requests.slice(1).map((body) => /"action":"(\w+)"/.exec(resultsIn(body)[0].text)[1]);
  expect(actions).toEqual(["decline", "accept", "cancel"]);
  await vi.waitFor(() => expect(place.read("opened")).toBe(`${urls[1]}\n`));
});
