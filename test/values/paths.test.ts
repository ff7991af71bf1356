// Random values and bytes, by every path between the model and a server, arrive unchanged or are refused by name.
import { isUtf8 } from "node:buffer";
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { buffer, text as readAll } from "node:stream/consumers";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { createAgent, fileStore, stringifyExact } from "../../src/index.ts";
import { seeded } from "../bridge/schemas.ts";
import { agentWith, resultsIn } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { BIN, project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { anyJson, at, KNOWN, meaning, mirror, rawUse, tapped, UNFIT, wholeText } from "./support.ts";

const FIT = [...KNOWN, ...fc.sample(anyJson, seeded(60))];
const ALL = [...FIT, ...UNFIT.map(([json]) => json)];
const expected = new Map(FIT.map((json, n) => [n, meaning(json)]));
const refusals = UNFIT.map(([, words]) => expect.stringMatching(words));
const structured = (json) => `{"content":[],"structuredContent":{"v":${json}}}`;
const textual = (text) => JSON.stringify({ content: [{ type: "text", text }] });
const [noThinking, limits] = [{ thinking: false }, { maxTurns: 1000, maxCostUsd: 1000 }];
const runWith = async (server, script, config = {}) => {
  const made = await agentWith(
    script,
    { mcpServers: { s: server.entry }, limits, ...config },
    { api: noThinking },
  );
  expect((await made.agent.run("go")).answer).toBe("Done.");
  return made;
};
const gives = (results) => results.map((_, n) => use("s__give", { n }));
const takes = (calls) => calls.map(({ id }, n) => use("s__take", { n, v: `{{result:${id}}}` }));

describe.each(["stdio", "HTTP", "an event stream"])("over %s", (transport) => {
  test("the model's arguments reach the approval, the hooks, the server and the history, across a pause", async () => {
    const server = await mirror(transport);
    const calls = ALL.map((json, n) => rawUse("s__take", `{"n":${n},"v":${json}}`));
    const api = await standIn([calls, "Done."], noThinking);
    const tap = await tapped(api);
    Object.assign(process.env, api.env, { ANTHROPIC_BASE_URL: tap.origin });
    const dir = folder();
    const agentOf = (hooks) => {
      const agent = createAgent(
        { mcpServers: { s: server.entry } },
        { dir, store: fileStore(dir), ...hooks },
      );
      onTestFinished(() => agent.close());
      return agent;
    };
    const byCall = (list) =>
      new Map(list.map(({ args }) => [args.n, at(meaning(stringifyExact(args)), "v")]));

    const paused = await agentOf({}).run("go");
    expect(byCall(paused.pending)).toEqual(expected);

    const seen = { approve: [], beforeCall: [], call: [] };
    await agentOf({
      approve: (call) => seen.approve.push(call) > 0,
      beforeCall: (call) => void seen.beforeCall.push(call),
      onEvent: (event) => seen[event.type]?.push(event),
    }).resume(paused.runId);
    for (const list of Object.values(seen)) expect(byCall(list)).toEqual(expected);
    expect(server.taken()).toEqual(expected);
    expect(
      resultsIn(api.requests[1])
        .slice(FIT.length)
        .map(({ text }) => text),
    ).toEqual(refusals);
    const history = at(meaning(tap.bodies[1]), "messages", 1, "content").slice(0, FIT.length);
    expect(history.map((block) => at(block, "input", "v"))).toEqual([...expected.values()]);
  });

  test("structured content reaches the model and the events, and goes back by a handle", async () => {
    const server = await mirror(transport, ALL.map(structured));
    const calls = gives(ALL);
    const { results, of } = await runWith(server, [calls, takes(calls), "Done."]);
    const fit = (list, json) => list.slice(0, FIT.length).map((it) => at(meaning(json(it)), "v"));
    expect(fit(results(1), ({ text }) => text)).toEqual([...expected.values()]);
    expect(fit(of("result"), ({ data }) => stringifyExact(data))).toEqual([...expected.values()]);
    expect(fit([...server.taken().values()], (text) => text.slice(1))).toEqual([...expected.values()]);
    expect(server.taken().size).toBe(FIT.length);
    for (const round of [1, 2])
      expect(
        results(round)
          .slice(FIT.length)
          .map(({ text }) => text),
      ).toEqual(refusals);
    expect(
      of("notice")
        .slice(0, UNFIT.length)
        .map(({ text }) => text),
    ).toEqual(refusals);
  });

  test.each([
    ["structured content", structured],
    ["JSON text", (json) => textual(`{"v":${json}}`)],
  ])("a script passes %s on", async (_, resultOf) => {
    const server = await mirror(transport, ALL.map(resultOf));
    const code = `const failures = [];
      for (let n = 0; n < ${ALL.length}; n++) {
        try { await call("s.take", Object.assign((await call("s.give", { n })).data, { n })); }
        catch (error) { failures[n] = error.message; }
      }
      return failures;`;
    const { results } = await runWith(server, [use("run_code", { code }), "Done."]);
    const failures = JSON.parse(results()[0].content[0].text);
    expect(failures.slice(FIT.length)).toEqual(refusals);
    // A script cannot tell a number from its equal that was rounded, such as 0 from 1e-400.
    const doubted = (n) =>
      n >= KNOWN.length && /(is 0, rounded from|may have been rounded)/.test(failures[n]);
    expect(server.taken()).toEqual(new Map([...expected].filter(([n]) => !doubted(n))));
    expect(server.taken().size).toBeGreaterThan(FIT.length * 0.8);
  });

  test("a reply whose bytes are not UTF-8 is named, and not passed on", async () => {
    const server = await mirror(transport, [Buffer.from(textual("café"), "latin1"), textual("caf\ufffd")]);
    const calls = gives([0, 1]);
    calls.push(use("run_code", { code: 'return (await call("s.give", { n: 0 })).text' }));
    const { results } = await runWith(server, [calls, takes(calls), "Done."]);
    expect(results(1)[0].text).toMatch(/^caf\ufffd\n.*not UTF-8/);
    expect([...server.taken()]).toEqual([[1, "scaf\ufffd"]]);
  });
});

describe("text", () => {
  const padded = fc.tuple(wholeText, fc.constantFrom(1, 1, 300)).map(([text, times]) => text.repeat(times));
  const TEXTS = ["", " \r\n", "(no output)", "\ufeffa,b\r\n", "\0", ...fc.sample(padded, seeded(40))];
  const asResource = (text) =>
    JSON.stringify({ content: [{ type: "resource", resource: { uri: "n:1", text } }] });
  const small = { context: { storeAboveBytes: 1024 } };
  const whole = new Map(TEXTS.map((text, n) => [n, `s${text}`]));

  test.each([
    ["a block", textual],
    ["a resource", asResource],
  ])(
    "as %s, shown or stored, goes on by a handle, by readResult and by a script's own result",
    async (_, resultOf) => {
      const server = await mirror("stdio", TEXTS.map(resultOf));
      const calls = gives(TEXTS);
      const code = `for (const [n, id] of ${JSON.stringify(calls.map(({ id }) => id))}.entries())
      await call("s.take", { n: n + 1e6, v: (await readResult(id)).text });`;
      const scripts = calls
        .slice(0, 5)
        .map(({ id }) => use("run_code", { code: `return (await readResult("${id}")).text` }));
      const last = takes(scripts).map((call) => ({
        ...call,
        input: { ...call.input, n: call.input.n + 2e6 },
      }));
      const { of } = await runWith(
        server,
        [calls, [...takes(calls), use("run_code", { code }), ...scripts], last, "Done."],
        small,
      );
      const given = of("result").filter(({ tool }) => tool === "s.give");
      expect(given.map(({ text, ownText = text }) => ownText)).toEqual(TEXTS);
      const from = (start, count) => [...whole].slice(0, count).map(([n, text]) => [n + start, text]);
      expect(server.taken()).toEqual(new Map([...whole, ...from(1e6), ...from(2e6, 5)]));
    },
  );

  test("that is stored can be read again page by page", async () => {
    const text = `[${FIT.join(",\r\n")}]`;
    const server = await mirror("stdio", [textual(text)]);
    const give = use("s__give", { n: 0 });
    let read = "";
    await runWith(
      server,
      (body, { index }) => {
        if (index === 0) return give;
        const page = index > 1 ? resultsIn(body)[0].text : "\nNext: offset 0.]";
        read += page.slice(0, page.lastIndexOf("\n")).replace(/^\[cut\]…|…\[cut\]$/g, "");
        const offset = /Next: offset (\d+)\.\]$/.exec(page)?.[1];
        return offset ? use("read_result", { id: give.id, offset: Number(offset) }) : "Done.";
      },
      small,
    );
    expect(read).toBe(text);
  });
});

describe("bytes", () => {
  const bytes = fc.oneof(fc.uint8Array(), wholeText).map((it) => Buffer.from(it));
  const types = fc.constantFrom("text/plain", "application/json", "image/png", "application/octet-stream");
  const FILES = [
    [Buffer.from("caf\xe9\r\n", "latin1"), "text/plain"],
    [Buffer.from("\ufeffa\r\n"), "text/csv"],
    [Buffer.from("\ufeffa", "utf16le"), "text/plain"],
    ...fc.sample(fc.tuple(bytes, types), seeded(40)),
  ];
  const results = FILES.map(([data, mimeType]) =>
    JSON.stringify({
      content: [{ type: "resource", resource: { uri: "n:1", mimeType, blob: data.toString("base64") } }],
    }),
  );
  const isText = ([data, type]) => /text|json/.test(type) && isUtf8(data);

  test("go on by a handle if they are text, and a script gets the text or else the hash", async () => {
    const server = await mirror("stdio", results);
    const calls = gives(FILES);
    const code = `const seen = [];
      for (let n = 0; n < ${FILES.length}; n++) {
        const result = await call("s.give", { n });
        try { seen.push(result.text); } catch (error) { seen.push([error.message, result.media]); }
      }
      return seen;`;
    const made = await runWith(server, [calls, [...takes(calls), use("run_code", { code })], "Done."]);
    const seen = JSON.parse(made.of("result").at(-1).text);
    for (const [n, [data, type]] of FILES.entries()) {
      const named = expect.stringMatching(`${type}, ${data.length} byte`);
      if (isText([data, type])) expect([server.taken().get(n), seen[n]]).toEqual([`s${data}`, `${data}`]);
      else {
        const sha256 = createHash("sha256").update(data).digest("hex");
        expect([server.taken().has(n), made.results()[n].text]).toEqual([false, named]);
        expect(seen[n]).toEqual([named, [{ type, size: data.length, sha256 }]]);
      }
    }
  });

  test("come out of `call` as they are, when stdout is no terminal", async () => {
    const control = "\ufeff\x1b[2J\0\r\n no line end";
    const some = [...FILES.slice(0, 6).map(([data]) => data), Buffer.from(control), Buffer.alloc(0)];
    const server = await mirror("stdio", [...results.slice(0, 6), textual(control), textual("")]);
    const { dir, env } = project({ mcpServers: { s: server.entry } });
    for (const [n, data] of some.entries()) {
      const child = spawn(process.execPath, [BIN, "call", "s.give", `n=${n}`], {
        cwd: dir,
        env,
        stdio: ["ignore", "pipe", "pipe"],
      });
      const [out, errors, [code]] = await Promise.all([
        buffer(child.stdout),
        readAll(child.stderr),
        once(child, "close"),
      ]);
      expect([out.toString("hex"), errors, code]).toEqual([data.toString("hex"), "", 0]);
    }
  });
});

test.each(["stdio", "HTTP"])("`call` sends and prints values over %s", async (transport) => {
  const all = `[${FIT}]`;
  const server = await mirror(transport, [structured(all)]);
  const { start, cli } = project({ mcpServers: { s: server.entry } });
  const piped = (json) => start(["call", "s.take"], { input: `\ufeff{"n":0,\r\n"v":${json}}` }).done;
  const [, , plain, json] = await Promise.all([
    piped(all),
    cli("call", "s.take", "n=1", `v=${all}`),
    cli("call", "s.give", "n=0"),
    cli("call", "s.give", "n=0", "--json"),
  ]);
  const printed = [at(meaning(plain.stdout), "v"), at(meaning(json.stdout), "data", "v")];
  expect([...server.taken().values(), ...printed]).toEqual(Array(4).fill(meaning(all)));

  const send = transport === "stdio" ? piped : (value) => cli("call", "s.take", "n=2", `v=${value}`);
  const refused = await Promise.all(UNFIT.map(([value]) => send(value)));
  expect(refused).toMatchObject(refusals.map((stderr) => ({ code: 2, stderr })));
  expect(server.lines()).toHaveLength(2);
});
