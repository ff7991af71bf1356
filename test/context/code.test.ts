import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { MessageChannel } from "node:worker_threads";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { runCode } from "../../src/host-tools/code/run.ts";
import { serveScript } from "../../src/host-tools/code/sandbox.ts";
import { tracked } from "../../src/host-tools/code/track.ts";
import { packageFile } from "../../src/platform/paths.ts";

const echo = async (name, args) => {
  if (name === "s.fail") throw new Error("It broke.");
  return args;
};
async function run(code, host = {}) {
  const readResult = async (id) => ({ text: `["${id}"]` });
  const { script, ...shown } = await runCode(code, { call: echo, readResult, ...host });
  return shown;
}
const failure = (pattern) => ({ text: expect.stringMatching(pattern), isError: true });

describe.concurrent("a script", () => {
  test("calls tools, reads results, logs and returns", async () => {
    const code = String.raw`
      const structured = await call("s.echo", { text: "1", data: { n: 2 } });
      const json = await call("s.echo", { text: '{"n":3}' });
      const prose = await call("s.echo", { text: "a\0😀" });
      const empty = await call("s.echo", { text: "" });
      const caught = await call("s.fail").catch((error) => error.message);
      console.log("seen", new Map([["k", new Set([1n])]]), prose.data);
      return [structured.data.n, json.data.n, prose.text, empty.text, caught, (await readResult("r1")).data] // end`;
    const text = 'seen {"k":[1]} undefined\n[2,3,"a\\u0000😀","","It broke.",["r1"]]';
    expect(await run(code)).toEqual({ text, isError: false, mixed: true });
  });

  test("makes calls in parallel", async () => {
    const waiting = [];
    // None is answered until all have been made.
    const call = () =>
      new Promise((answer) => {
        if (waiting.push(answer) === 3) for (const each of waiting) each({ text: "3" });
      });
    const code = 'return (await Promise.all([1, 2, 3].map(() => call("s.t")))).map((it) => it.text).join()';
    expect(await run(code, { call })).toEqual({ text: "3,3,3", isError: false });
  });

  test("has no files, network or environment", async () => {
    const code =
      'return [typeof process, typeof require, typeof fetch, await import("node:fs").catch(() => "none")].join()';
    expect((await run(code)).text).toBe("undefined,undefined,undefined,none");
  });

  test("has room to join tens of megabytes", async () => {
    const text = JSON.stringify(Array.from({ length: 1000 }, (_, id) => ({ id, note: "x".repeat(2000) })));
    const code = `const pages = await Promise.all(Array.from({ length: 12 }, () => call("s.page")));
      return pages.flatMap((page) => page.data).filter((row) => row.id === 7).length`;
    expect(await run(code, { call: async () => ({ text }) })).toEqual({ text: "12", isError: false });
  });

  test.each([
    ["console.log('kept');\nnull.x", /^kept\nTypeError.*\n {2}at line 2: null\.x$/],
    ["\n\nconst = 1", /^SyntaxError.*at line 3/s],
    ['\nawait call("s.fail")', /^Error: It broke\.\n {2}at line 2.*\nIt had made 1 call/],
    ['await call("s.echo", [1])', /call takes a name and an object/],
    ["if (1) {", /bracket that is left open/],
    ["throw { code: 5 }", /"code":5/],
    ["await new Promise(() => {})", /nothing will settle/],
    ["const f = () => f() + 1;\nf()", /stack overflow.*at line 1/s],
    ["const all = []; for (;;) all.push(new ArrayBuffer(2 ** 25))", /out of memory/],
    ["for (;;) console.log('x'.repeat(400_000))", /output passed 1000000/],
  ])("fails with a reason: %s", async (code, reason) => {
    expect(await run(code)).toEqual(failure(reason));
  });

  test.each([
    ["a loop", "\nfor (;;) try { for (;;); } catch {}"],
    ["a chain of promises", "for (;;) await null"],
    ["a built-in", "Array.prototype.indexOf.call({ length: 2 ** 50 }, 1)"],
  ])("is stopped in %s", async (_, code) => {
    expect(await run(code, { computeMs: 100 })).toEqual(failure(/computed for more than 0\.1 s/));
  });

  test("is stopped after 1,000 calls", async () => {
    let calls = 0;
    const call = async () => ({ text: String(++calls) });
    expect(await run('for (;;) call("s.t")', { call })).toEqual(failure(/after 1000 calls/));
    expect(calls).toBe(1000);
  });

  test("is not over until its calls are, and one that nobody awaited cannot fail unseen", async () => {
    const call = () => sleep(300).then(() => Promise.reject(new Error("Too late.")));
    expect((await run('call("s.t").catch(() => {}); return "done"', { call })).text).toMatch(
      /^done\n1 call failed.*Too late\.$/,
    );
  });

  test("runs a function that nobody awaited to its end", async () => {
    const code =
      'async function main() { console.log((await call("s.echo", { text: "hi" })).text); }\nmain();';
    expect(await run(code)).toEqual({ text: "hi", isError: false });
  });

  test.each([
    'async function main() { await call("s.echo", { text: "" });\nthrow new Error("down") } main()',
    'async function main() { await call("s.echo", { text: "" });\nthrow new Error("down") } Promise.resolve(main())',
    'async function* all() { await call("s.echo", { text: "" });\nthrow new Error("down") } all().next()',
    '[1, 2].forEach(async (n) => { await call("s.echo", { text: "" });\nthrow new Error("down") }); return 1n',
    'class A { static async go() {\nthrow new Error("down") } }; Promise.all([A.go()]).finally(() => {})',
    'call("s.echo", { text: "" }).then(() => {\nthrow new Error("down") })',
    'new Promise((_, reject) =>\nreject(new Error("down")))',
    'await new Promise(async () => {\nthrow new Error("down") })',
    '\ncall("s.fail")',
  ])("throws a rejection that nothing handles: %s", async (code) => {
    expect(await run(code)).toEqual(failure(/^Error: (down|It broke\.)\n {2}at line 2/));
  });

  test("goes on after a rejection that it handles, however late, and its async functions mean the same", async () => {
    const code = `
      const early = [bad(), call("s.fail")]
      async function bad({ n } = {}) /* ( */
      { throw n }
      await call("s.echo", { text: "" });
      for (const one of early) try { await one } catch {}
      await Promise.allSettled([bad(), bad(null), (async () => bad())()]);
      await Promise.all([bad(), bad()]).catch(() => {});
      await Promise.any([bad(), 1]);
      try { for await (const one of [bad()]); } catch {}
      try { for await (const one of (async function* () { yield 1; await Promise.resolve(bad()) })()); } catch {}
      try { await bad().finally(async () => {}) } catch {}
      class A { async n() { return 1 } }
      class B extends A { k = 2; async n(a,) { return await super.n() + this.k + a + arguments.length } }
      const o = { async async() { return 1 }, async ["x"]() { return 2 }, async *g() { yield 3 }, f: async function f(n) { return n ? f(n - 1) : 4 } };
      const add = async a => async b => a + b
      return [await new B().n(3), await o.async(), await o.x(), (await o.g().next()).value, await o.f(2), await (await add(2))(3), add.name]`;
    expect(await run(code)).toEqual({ text: '[7,1,2,3,4,5,"add"]', isError: false });
    expect(tracked(code).match(/Track\(/g)).toHaveLength(10);
  });

  test("makes no more calls once it is cancelled", async () => {
    const stop = new AbortController();
    const settled = [];
    const call = async (name) => {
      stop.abort();
      settled.push(await sleep(50, name));
      return { text: "" };
    };
    const outcome = await run('call("s.first"); await call("s.second")', { call, signal: stop.signal });
    expect(outcome).toEqual(failure(/cancelled/));
    expect(settled).toEqual(["s.first"]);
  });

  test("dies with a host that is killed while it computes", async () => {
    const host = `
      const stdio = ["ignore", "inherit", "ignore", "ipc"];
      const child = require("node:child_process").spawn(process.execPath, [process.argv[1]], { stdio, serialization: "advanced", detached: true });
      child.on("message", () => process.kill(process.pid, "SIGKILL"));
      child.send({ type: "run", code: "console.log(1); for (;;);", computeMs: 3_600_000 });`;
    const parent = spawn(process.execPath, ["-e", host, packageFile("dist", "code-runner.js")]);
    parent.stdout.resume();
    // The runner holds the host's stdout open for as long as it lives.
    expect(await once(parent, "close")).toEqual([null, "SIGKILL"]);
  });
});

test("waiting for a call is not computing", async () => {
  // The clock moves only while the script waits.
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  const { port1: host, port2: sandbox } = new MessageChannel();
  onTestFinished(() => {
    clock.mockRestore();
    host.close();
  });
  await serveScript(sandbox);
  host.postMessage({ type: "run", code: 'return (await call("s.t")).text', computeMs: 500 });
  const [{ id }] = await once(host, "message");
  now += 60_000;
  host.postMessage({ type: "reply", id, json: '{"text":"late"}' });
  expect(await once(host, "message")).toEqual([{ type: "done", text: "late", isError: false }]);
});
