// `run --script`: the user's script goes first, and the model is asked only if it throws.
import { existsSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { agentWith } from "../support/agent.ts";
import { standIn, textOf, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { listen, scripted } from "../support/servers/index.ts";

const RUN = ["run", "Check", "--script", "check.js"];
const tools = {
  look: { run: () => '{"n":7}', annotations: { readOnlyHint: true } },
  miss: { run: (_, { fail }) => fail(-32000, "none"), annotations: { readOnlyHint: true } },
  save: ({ n }) => `saved ${n}`,
  flaky: (_, { state, fail }) => {
    state.tries = (state.tries ?? 0) + 1;
    return state.tries > 1 ? "ok" : fail(-32000, "busy");
  },
  pay: () => "paid",
  hang: (_, { never }) => never,
};

/** With no `replies` there is no key, and the endpoint only counts what it is asked. */
async function site(source, { replies = undefined, confirm = "YES", config = {}, files = {} } = {}) {
  const server = scripted({ tools });
  const asked = [];
  const { origin } = await listen((request, response) => {
    asked.push(request.url);
    response.writeHead(401).end();
  });
  const api = replies
    ? await standIn(replies, { confirm })
    : { env: { ANTHROPIC_BASE_URL: origin }, requests: [] };
  const settings = {
    mcpServers: {
      s: { ...server.entry, trust: true },
      ...(config.permissions?.allow?.includes("files.write") && { files: { builtin: "files", args: ["."] } }),
    },
    permissions: { allow: ["s.save", "s.flaky", "s.hang"] },
    ...config,
  };
  const p = project(settings, { api, files: { "check.js": source, ...files } });
  return {
    ...p,
    api,
    asked,
    run: (...flags) => p.cli(...RUN, ...flags),
    made: () => server.calls().map(({ name }) => name),
    heard: (index = 0) => api.requests[index].messages.map(textOf).join("\n"),
    replayed: async (...flags) => (await p.cli("replay", "--json", ...flags)).json,
  };
}

describe("a script that returns", () => {
  const source = 'console.log("looking"); const { data } = await call("s.look"); return `n is ${data.n}`';

  test("gives the answer with no key and no request, and is on record like any run", async () => {
    const { run, cli, read, asked, made, replayed } = await site(source);
    const result = await run();
    expect(result).toMatchObject({ code: 0, stdout: "n is 7\n" });
    expect(result.stderr).toMatch(/looking.*done · 2 calls · \$0/s);
    expect(await cli("resume")).toMatchObject({ code: 0, stdout: "n is 7\n" });
    expect([asked, made()]).toEqual([[], ["look"]]);

    expect((await cli("show")).stdout).toMatch(/Script\n.*run_code ok.*s\.look ok.*n is 7.*0 turns/s);
    await cli("show", "--out", "page.html");
    expect(read("page.html")).toMatch(/Timeline.*<h3>Script<\/h3>.*n is 7.*s\.look/s);
    expect(read("page.html")).not.toContain("NaN");
    expect((await cli("show", "--script")).stdout).toBe(`${source}\n`);
    expect(await replayed()).toMatchObject({ replay: "same", answer: "n is 7" });
    expect(await replayed("--live-tools")).toMatchObject({ replay: "same", compared: 2 });
  });

  test("is known to the model that gets the next message", async () => {
    const { run, cli, heard, replayed } = await site(source, { replies: [use("s__look"), "Still 7."] });
    await run();
    expect((await cli("resume", "last", "And now?")).stdout).toBe("Still 7.\n");
    expect(heard()).toMatch(/^Check.*s\.look.*n is 7.*And now\?/s);
    expect(await replayed("--live-tools")).toMatchObject({ replay: "same", compared: 3 });
  });

  test.each([
    ["nothing", "await call('s.look')", ""],
    ["more than a prompt would hold", "return 'x'.repeat(50_000)", `${"x".repeat(50_000)}\n`],
    ["from a file with a BOM, a shebang and CRLF", "\ufeff#!/bin/x\r\nreturn `a\r\nb` // end", "a\nb\n"],
  ])("%s", async (_, code, stdout) => {
    const { run } = await site(code, { config: { context: { codeMode: false } } });
    expect(await run()).toMatchObject({ code: 0, stdout });
  });

  test.each([0, 300_000])("reads all of %i characters of piped input", async (length) => {
    const { start, asked } = await site('return (await readResult("input")).text.length');
    expect((await start(RUN, { input: "7".repeat(length) }).done).stdout).toBe(`${length}\n`);
    expect(asked).toEqual([]);
  });

  test("is held to the output schema", async () => {
    const files = { "s.json": { type: "object", properties: { n: { type: "number" } } } };
    const fits = await site("console.log(1); return { n: 7 }", { files });
    expect((await fits.run("--output-schema", "s.json", "--json")).json.output).toEqual({ n: 7 });

    const { run, cli, api, heard, replayed } = await site('return { n: "7" }', {
      files,
      replies: ['{"n":7}'],
    });
    const { json } = await run("--output-schema", "s.json", "--json");
    expect([json.exitCode, json.cause, json.answer, api.requests]).toEqual([6, "output_schema", "", []]);
    expect((await cli("resume", "--json")).json.output).toEqual({ n: 7 });
    expect(heard()).toContain("does not fit the output schema");
    expect((await replayed()).replay).toBe("same");
  });

  test.each([
    ['await attempt("s.pay"); await attempt("s.save")', 6, "s.pay was denied"],
    ['await attempt("s.flaky"); await attempt("s.save")', 6, "s.flaky failed"],
    ['await attempt("s.svae"); await attempt("s.save")', 6, "s.svae was not a valid call"],
    ['attempt("s.flaky")', 6, "s.flaky failed"],
    ['await attempt("s.flaky"); await attempt("s.flaky")', 0, "done"],
    ['await attempt("s.miss")', 0, "done"],
  ])("after %s exits %i", async (steps, code, said) => {
    const { run, asked } = await site(
      `const attempt = (name) => call(name).catch(() => {}); ${steps}; return 1`,
    );
    const result = await run("--deny", "s.pay");
    expect([result.code, result.stdout, asked]).toEqual([code, "1\n", []]);
    expect(result.stderr).toContain(said);
  });

  test("lists its writes in a dry run, makes them when that ends, and can be undone", async () => {
    const writes =
      'for (const path of ["a", "b"]) await call("files.write", { path, content: "" }); return 2';
    const config = { permissions: { allow: ["files.write"] } };
    const { run, cli, dir, asked, replayed } = await site(writes, { config });
    const written = () => ["a", "b"].filter((name) => existsSync(join(dir, name)));
    expect((await run("--dry-run", "--json")).json).toMatchObject({ exitCode: 0, skipped: [{}, {}] });
    expect(written()).toEqual([]);
    expect(await cli("resume", "--no-dry-run")).toMatchObject({ code: 0, stdout: "2\n" });
    expect([written(), asked, (await replayed()).replay]).toEqual([["a", "b"], [], "same"]);
    expect((await cli("undo")).code).toBe(0);
    expect(written()).toEqual([]);
  });
});

test("a message at the end of a dry run comes with the script's calls, and leaving them out is a doubt", async () => {
  const { run, cli, heard } = await site('await call("s.save", { n: 3 + 4 }); return "Sent"', {
    replies: ["Fine."],
    confirm: "NO",
  });
  await run("--dry-run");
  const { json } = await cli("resume", "last", "Now do it", "--no-dry-run", "--json");
  expect(heard()).toMatch(/for real\.\ns\.save {"n":7}.*Now do it/s);
  expect(json).toMatchObject({ exitCode: 6, reason: expect.stringContaining("s.save was listed") });
});

describe("a script that does not", () => {
  const source = 'console.log("so far");\nawait call("s.save", { n: 1 });\nthrow new Error("too many");';

  test("hands the model the task, its log, its error and its writes", async () => {
    const { run, heard, made, replayed } = await site(source, { replies: ["ALERT"] });
    expect(await run()).toMatchObject({ code: 0, stdout: "ALERT\n" });
    expect(heard()).toMatch(/^Check.*so far\\nError: too many\\n {2}at line 3.*s\.save {"n":1}: made/s);
    expect([made(), (await replayed()).replay]).toEqual([["save"], "same"]);
  });

  test("is not done if the model then says that the task is not", async () => {
    const { run, replayed } = await site(source, { replies: ["I could not do it."], confirm: "NO" });
    expect((await run("--json")).json).toMatchObject({ exitCode: 6, answer: "I could not do it." });
    expect((await replayed()).replay).toBe("same");
  });

  test("leaves a write unknown if it is killed during it", async () => {
    const { start, cli, made } = await site('await call("s.hang")', { replies: ["I cannot tell."] });
    const { child, done } = start(RUN);
    await vi.waitFor(() => expect(made()).toHaveLength(1), 50_000);
    child.kill("SIGKILL");
    await done;
    const { json } = await cli("resume", "--json");
    expect([json.exitCode, json.reason]).toEqual([6, "Not all was done: s.hang has an unknown outcome."]);
  });

  test("shows its own error when there is no key, and is not run again", async () => {
    const { run, start, made } = await site(source);
    const { json } = await run("--json");
    expect(json.exitCode).toBe(2);
    expect(json.reason).toMatch(/Error: too many\n {2}at line 3.*ANTHROPIC_API_KEY/s);
    const { env } = await standIn(["ALERT"]);
    expect((await start(["resume"], { env }).done).stdout).toBe("ALERT\n");
    expect(made()).toEqual(["save"]);
  });

  test("starts over after a pause if it had changed nothing", async () => {
    const config = { permissions: { ask: ["s.pay"] } };
    const { run, cli, made, asked, replayed } = await site(
      'await call("s.look"); return call("s.pay").then((r) => r.text)',
      { config },
    );
    const { json } = await run("--json");
    expect(json.exitCode).toBe(5);
    expect(await cli(...json.resume.split(" ").slice(1))).toMatchObject({ code: 0, stdout: "paid\n" });
    expect([made(), asked, (await replayed()).replay]).toEqual([["look", "look", "pay"], [], "same"]);
    expect((await cli("show")).stdout).toContain("    ✓ s.pay ok");
  });

  test("starts over only once", async () => {
    const config = { permissions: { ask: ["s.pay"] } };
    const { run, cli, made } = await site('await call("s.pay", { n: Math.random() })', {
      config,
      replies: ["No."],
    });
    await run();
    expect((await cli("resume", "--allow", "s.pay")).code).toBe(5);
    expect(await cli("resume", "--allow", "s.pay")).toMatchObject({ code: 6, stdout: "No.\n" });
    expect(made()).toEqual([]);
  });

  test.each([
    ["--allow", 'await call("s.save");', [use("s__pay"), "Paid."], 0, ["save", "pay"]],
    ["--deny", "", ["Not paid."], 6, []],
  ])("passes to the model after a pause and %s", async (flag, before, replies, code, calls) => {
    const { run, cli, made, replayed } = await site(`${before} await call("s.pay")`, { replies });
    expect((await run()).code).toBe(5);
    expect([(await cli("resume", flag, "s.pay")).code, made()]).toEqual([code, calls]);
    expect((await replayed()).replay).toBe("same");
    expect((await replayed("--live-tools", "--allow", "s.pay")).replay).toBe("same");
  });

  test.each(["SIGKILL", "SIGINT"])("repeats no write after %s", async (signal) => {
    const killed = 'await call("s.save", { n: 1 }); await call("s.hang")';
    const { start, cli, made, heard, replayed } = await site(killed, {
      replies: [use("s__look"), "Checked."],
    });
    const { child, done } = start(RUN);
    await vi.waitFor(() => expect(made()).toHaveLength(2), 30_000);
    child.kill(signal);
    await done;
    expect((await cli("resume")).stdout).toBe("Checked.\n");
    expect(heard()).toMatch(/s\.save {"n":1}: made\n.*s\.hang {}: outcome unknown/);
    expect([made(), (await replayed()).replay]).toEqual([["save", "hang", "look"], "same"]);
  });

  test("stops at the time limit", async () => {
    const { run, asked } = await site('await call("s.hang")');
    expect([(await run("--timeout", "2", "--json")).json.limit, asked]).toEqual(["time", []]);
  });
});

test.each([
  ["missing.js", "Cannot read missing.js"],
  ["empty.js", "The script is empty."],
  ["wide.js", "UTF-16"],
  ["secret.js", "holds a secret"],
])("--script %s is refused before anything runs", async (name, said) => {
  const key = "sk-ant-dummy-0123456789abcdef";
  const { start, dir, made } = await site("", {
    files: { "empty.js": "\n", "secret.js": `return "${key}"` },
  });
  writeFileSync(join(dir, "wide.js"), "\ufeffreturn 1", "utf16le");
  const result = await start(["run", "Check", "--script", name], { env: { ANTHROPIC_API_KEY: key } }).done;
  expect([result.code, result.stderr, made()]).toEqual([2, expect.stringContaining(said), []]);
});

test("show --script gives the model's calls and scripts in a form that runs", async () => {
  const big = '{"n":12345678901234567891}';
  const idOf = (body) => body.messages[1].content.at(-1).id;
  const turns = [
    () => use("s__look"),
    () => use("run_code", { code: `await call("s.save", JSON.parse('${big}')); nonsense()` }),
    (body) => use("run_code", { code: `return (await readResult("${idOf(body)}")).data.n + 1 // sum` }),
    () => "Eight.",
  ];
  const { cli, run, dir, made } = await site("", { replies: (body, { turn }) => turns[turn](body) });
  await cli("run", "Go");
  writeFileSync(join(dir, "check.js"), (await cli("show", "--script")).stdout);
  expect(await run()).toMatchObject({ code: 0, stdout: "8\n" });
  expect(made()).toEqual(["look", "save", "look", "save"]);
  expect((await cli("show")).stdout).toContain("n: 12345678901234567891");
});

test("the library takes a script with a run's first message", async () => {
  const { agent, api, of } = await agentWith([], { mcpServers: {} });
  const session = await agent.session();
  const outputSchema = z.object({ n: z.number().refine((n) => n > 5) });
  const result = await session.send("Check", { script: "return { n: 7 }", outputSchema });
  expect(result).toMatchObject({ outcome: "done", output: { n: 7 }, turns: 0, costUsd: 0 });
  expect(of("text")).toEqual([{ type: "text", text: result.answer }]);
  expect((await session.history()).at(-1)).toEqual({ role: "assistant", text: result.answer });
  await expect(session.send("Again", { script: "return 1" })).rejects.toThrow("first message");
  expect((await agent.run("Check", { script: "return { n: 1 }", outputSchema })).cause).toBe("output_schema");
  expect(api.requests).toEqual([]);
});

test("the monitor costs nothing while all is well, and tells of an outage and of its end", async () => {
  let status = 200;
  const { origin } = await listen((_, response) => response.writeHead(status).end());
  const noted = (body) => /(\w{12}) \(/.exec(JSON.stringify(body.messages.at(-1)))[1];
  const turns = [
    () => use("memory__remember", { text: `DOWN ${origin}, status 503` }),
    () => "ALERT",
    () => use("memory__recall"),
    (body) => use("memory__update", { id: noted(body), text: `UP ${origin}` }),
    () => "OK, and up again",
  ];
  const api = await standIn((body) => turns.shift()(body));
  const { cli } = project(undefined, { api, env: { MONITOR_URLS: origin } });
  const at = (name) => resolve("config/examples/monitor", name);
  const night = async (now) => {
    status = now;
    const { json } = await cli(
      "run",
      "Check",
      "-c",
      at("agent.config.json"),
      "--script",
      at("check.js"),
      "--json",
    );
    return [json.exitCode, json.answer, json.costUsd > 0];
  };
  expect(await night(200)).toEqual([0, "OK", false]);
  expect(api.requests).toEqual([]);
  expect(await night(503)).toEqual([0, "ALERT", true]);
  expect(await night(200)).toEqual([0, "OK, and up again", true]);
  expect(await night(200)).toEqual([0, "OK", false]);
});
