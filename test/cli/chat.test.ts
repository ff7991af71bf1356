import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { resultsIn } from "../support/agent.ts";
import { standIn, textOf, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { inTerminal, KEY } from "../support/pty.ts";
import { scripted } from "../support/servers/index.ts";

const SERVER = {
  capabilities: { tools: {}, prompts: {} },
  tools: {
    save: () => "saved",
    slow: (_, { progress, never }) => {
      progress(1, { total: 4, message: "indexing\x1b[2J" });
      return never;
    },
    ask: async (_, { ask }) => {
      const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
      return JSON.stringify(await ask("elicitation/create", { message: "Who?", requestedSchema }));
    },
  },
  methods: {
    "prompts/list": () => ({
      prompts: [{ name: "review", arguments: [{ name: "file", required: true }, { name: "tone" }] }],
    }),
    "prompts/get": ({ arguments: { file, tone } }) => ({
      messages: [{ role: "user", content: { type: "text", text: `Review <${file}> <${tone}>` } }],
    }),
  },
};

async function setUp(script, more = {}, env = {}) {
  const server = scripted(SERVER);
  const api = await standIn(script);
  const config = { mcpServers: { s: server.entry }, permissions: { allow: ["s.slow", "s.ask"] }, ...more };
  const said = () => api.requests.map((body) => textOf(body.messages.at(-1)));
  return { server, api, config, said, place: project(config, { api, env }) };
}

test("a chat is one run: Markdown, approvals, questions, progress, and Ctrl-C that stops only the turn", async () => {
  const script = [
    use("s__save", { n: 1 }),
    use("s__ask"),
    "**Saved** it:\n\n- one\n- two",
    use("s__slow"),
    "Still here.",
  ];
  const { api, server, place } = await setUp(script);
  const terminal = inTerminal(place, ["chat"]);
  await terminal.say("save it");
  await terminal.answer("Allow s.save", KEY.down + KEY.enter);
  await terminal.answer("Answer it", KEY.down + KEY.enter);
  await terminal.answer("name", "Ada\r");
  await terminal.answer("Send this", KEY.down + KEY.enter);
  await terminal.see(/✓ s.ask.*\nSaved it:\n\n• one\n• two\n2 calls · .* · \$0\.\d+\n/);
  expect(terminal.raw()).toContain("\x1b[1mSaved");
  expect(resultsIn(api.requests[2])[0].text).toContain('"name":"Ada"');

  await terminal.say("now the slow one");
  await terminal.see(/s\.slow 25% indexing\\u001b\[2J.*\n +\$0\.\d+ .*Ctrl-C stops/);
  expect((await place.cli("resume", "last", "me too")).stderr).toContain("in use by another process");
  terminal.type(KEY.ctrlC);
  await terminal.see(/Interrupted[\s\S]*\n>$/);
  terminal.type(KEY.ctrlC);
  await terminal.see("/exit leaves the chat");
  await terminal.say("there?");
  await terminal.see(/Still here.*\n.* in all\n\n>$/);
  terminal.type(KEY.ctrlD);
  expect(await terminal.exited).toBe(0);
  expect(terminal.screen()).not.toContain("Ctrl-C stops");
  expect(resultsIn(api.requests[4])[0].text).toContain("outcome unknown");
  expect(server.pids()).toHaveLength(1);
  expect(place.facts().filter((fact) => fact.type === "user")).toHaveLength(3);
});

test("editing, pastes, completion and a private history that the next chat recalls", async () => {
  const secret = "tok-0123456789abcdefghij";
  const entry = { ...scripted(SERVER).entry, env: { TOKEN: secret } };
  const { place, said, api } = await setUp(() => "Ok.", { mcpServers: { s: entry } });
  const terminal = inTerminal(place, ["chat"]);
  await terminal.say(`helo${KEY.left}l`);
  await terminal.say(`use ${secret}`);
  await terminal.see(/\n>$/);
  terminal.type("/s.r\t");
  await terminal.see("> /s.review");
  terminal.type(" my notes.md to\t");
  await terminal.see("tone=");
  terminal.type("very kind\r");
  await terminal.say("first\\");
  await terminal.see(/…$/);
  terminal.type("second\r");
  await terminal.say("see \x1b[200~a\r\tb\r/exit\x1b[201~ ok");
  await terminal.say("/exit");
  expect(await terminal.exited).toBe(0);
  const pasted = "see a\n\tb\n/exit ok";
  expect(said()).toEqual([
    "hello",
    "use [toolhelm-redacted:TOKEN]",
    "Review <my notes.md> <very kind>",
    "first\nsecond",
    pasted,
  ]);

  const projects = join(place.state, "projects");
  const history = join(projects, readdirSync(projects)[0], "chat-history.jsonl");
  expect(statSync(history).mode & 0o777).toBe(0o600);
  expect(readFileSync(history, "utf8")).not.toContain(secret);

  const again = inTerminal(place, ["chat", "--resume"]);
  await again.say(KEY.up.repeat(2));
  await again.say("/exit");
  expect(await again.exited).toBe(0);
  expect(said().at(-1)).toBe(pasted);
  expect(api.requests.at(-1).messages).toHaveLength(11);
});

test("in a narrow terminal without colour, dropped text is taken back and controls stay text", async () => {
  const script = [
    { content: `Wrong start.\n\nSecond paragraph.\n\n${"more ".repeat(20)}`, fault: "stall" },
    "# Title\n\nA sentence that is longer than the terminal is wide \x1b[2J\x1b]0;x\x07 &#27;[31m.",
  ];
  const { place } = await setUp(script);
  const terminal = inTerminal(place, ["chat"], { columns: 30, env: { NO_COLOR: "1" } });
  await terminal.say("go");
  await terminal.see("Second paragraph");
  terminal.type(KEY.ctrlC);
  await terminal.say("/continue");
  await terminal.see("# Title\n\nA sentence that is longer\nthan the terminal is wide\n\\u001b[2J");
  await terminal.say("/exit");
  expect(await terminal.exited).toBe(0);
  expect(terminal.screen()).not.toMatch(/Wrong|Second|Ctrl-C/);
  expect(terminal.raw().replaceAll("\x1b", "ESC")).not.toMatch(/ESC(\[[\d;]*m|\[2J|\])/);
});

test("/reload takes new rules and servers, and a broken config keeps the old one", async () => {
  const { place, config, server } = await setUp([use("s__save"), "Saved.", use("t__save"), "Again."]);
  const rewrite = (text) => writeFileSync(join(place.dir, "agent.config.json"), text);
  const terminal = inTerminal(place, ["chat", "--allow", "s.save"]);
  await terminal.see(/\n>$/);
  rewrite("{ oops");
  await terminal.say("/reload");
  await terminal.see("The old config stays in force");
  rewrite(JSON.stringify({ mcpServers: { gone: { command: "no-such-program" } } }));
  await terminal.say("/reload");
  await terminal.see(/No server started[\s\S]*The old config stays in force/);
  await terminal.say("save");
  await terminal.see("Saved.");
  const other = scripted(SERVER);
  rewrite(
    JSON.stringify({ mcpServers: { ...config.mcpServers, t: other.entry }, permissions: { allow: ["t.*"] } }),
  );
  await terminal.say("/reload");
  await terminal.see("Reloaded: 2 servers, 6 tools.");
  await terminal.say("again");
  await terminal.see("Again.");
  await terminal.say("/exit");
  expect(await terminal.exited).toBe(0);
  expect([server.calls().length, other.calls().length]).toEqual([1, 1]);
});

test("piped lines are messages and commands; a limit ends the turn and sets the exit code", async () => {
  const dropped = { content: "Dropped text, cut off.", fault: "drop" };
  const script = [use("s__save"), dropped, "**One**.", "Two."];
  const { place, said } = await setUp(script, { permissions: { allow: ["s.save", "s.typo"] } });
  const input = "\ufeffgo\r\n\r\n/continue\r\n/cots\n/s.review\n/tools\n/help\n/etc/hosts is what?\n/cost";
  const { code, stdout, stderr } = await place.start(["chat", "--max-turns", "1"], { input }).done;
  expect(stdout).toBe("**One**.\nTwo.\n");
  expect(code).toBe(4);
  expect([said()[0], said().at(-1)]).toEqual(["go", "/etc/hosts is what?"]);
  expect(stderr).toMatch(/limit of 1 turn.\n\/continue goes on/);
  expect(stderr).toContain('Did you mean "/cost"?');
  expect(stderr).toContain("needs file=…");
  expect(stderr).toMatch(/s\.save +allow +allow rule "s.save"/);
  expect(stderr).toContain("/s.review file=… [tone=…]");
  expect(stderr).toMatch(/\$0\.\d+ · 3 turns · 1 call/);
  expect(stderr.match(/s\.typo/g)).toHaveLength(1);
  expect(stderr).not.toContain("\x1b");
});

test("with nobody to approve, a piped chat pauses instead of reading on", async () => {
  const { place, server } = await setUp(["Hello.", use("s__save")]);
  const { code, stdout } = await place.start(["chat", "--json"], { input: "hi\nsave\nnext\n" }).done;
  const turns = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(turns.map((turn) => turn.outcome)).toEqual(["done", "paused"]);
  expect(turns[1].resume).toContain("--allow s.save");
  expect([code, server.calls()]).toEqual([5, []]);
});

test("what is typed during a turn answers no approval, and becomes the next message", async () => {
  const { place, server, said } = await setUp([use("s__save"), "Not saved.", "Ok."]);
  const terminal = inTerminal(place, ["chat"]);
  await terminal.say("save\x1b[200~ it\x1b[201~\r\x1b[200~and then\x1b[201~");
  await terminal.answer("Allow s.save", KEY.enter);
  await terminal.say("/exit");
  expect(await terminal.exited).toBe(0);
  expect([server.calls(), said()]).toEqual([[], ["save it", "", "and then"]]);
});

test("a chat that was summarized goes on from the summary, as a fresh resume does", async () => {
  const api = await standIn(
    (body) => (textOf(body.messages.at(-1)).startsWith("read") ? use("s__read") : "Fine."),
    { windowTokens: 6000 },
  );
  const { entry } = scripted({ tools: { read: () => "word ".repeat(1500) } });
  const place = project({ mcpServers: { s: entry }, permissions: { allow: ["s.*"] } }, { api });
  const chat = await place.start(["chat"], { input: `${"read\n".repeat(4)}thanks\n` }).done;
  expect([chat.code, chat.stderr]).toEqual([0, expect.stringContaining("was summarized")]);
  await place.cli("resume", "last", "and again");
  const [held, fresh] = api.requests.slice(-2).map(({ messages }) => messages.map(textOf));
  expect(fresh.slice(0, held.length)).toEqual(held);
  expect((await place.cli("show")).stdout).toContain("Summary that replaced the conversation");
});
