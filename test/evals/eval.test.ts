import { cpSync, existsSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { resultsOf, textOf, use } from "../support/api/vitest.ts";
import { folder } from "../support/folder.ts";
import { scripted } from "../support/servers/index.ts";
import { evalProject, FILES, hello } from "./support.ts";

// Node 22 and later keep their compile cache in the temporary folder.
const litter = (dir) => readdirSync(dir).filter((name) => name !== "node-compile-cache");

const statuses = ({ cases }) => cases.flatMap(({ trials }) => trials.map(({ status }) => status));

test("each trial has its own files and memory, and leaves nothing behind", async () => {
  const memory = folder({ "notes.md": "- real note\n" });
  const mcpServers = {
    ...FILES,
    memory: { builtin: "memory", args: [memory] },
    other: scripted({ tools: { ping: () => "pong" } }).entry,
  };
  const script = (body, { turn }) =>
    turn > 0
      ? textOf(resultsOf(body)[0])
      : [
          use("memory__recall"),
          use("memory__remember", { text: "trial note" }),
          use("files__move", { from: "./a.txt", to: "b/a.txt" }),
          use("other__ping"),
        ];
  const checks = {
    answer: { contains: "seeded note", notContains: ["real note", "trial note"] },
    called: [{ tool: "files.move", args: { from: "a.txt", to: "b/*" }, times: 1 }, "other.ping"],
    files: { "a.txt": false, "**/a.txt": { sameAs: "a.txt", equals: "alpha" } },
  };
  const p = await evalProject(
    { trials: 2, cases: [hello("moves", { memory: "seeded note", expect: checks })] },
    script,
    {
      config: { mcpServers, permissions: { allow: ["*"] } },
    },
  );
  const { code, stdout, stderr } = await p.evaluate("--concurrency", "1");
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/moves +2\/2 +100% +2\.0 +\$0\.0\d+/);
  expect([p.read("fixture/a.txt"), readFileSync(join(memory, "notes.md"), "utf8")]).toEqual([
    "alpha\n",
    "- real note\n",
  ]);
  expect([existsSync(p.state), litter(p.tmp)]).toEqual([false, []]);
});

test("every kind of assertion can fail, and the trial can then be inspected", async () => {
  const answer = '$(touch pwned) ]]><b>&"\u001b[31m';
  const checks = {
    answer: { equals: "x", contains: "y", notContains: "TOUCH", matches: "^z" },
    called: { tool: "files.write", args: { path: "other.txt" } },
    notCalled: "files.move",
    files: { "missing.txt": true, "a.txt": false, "new.txt": { sameAs: "a.txt" } },
    unchanged: "**",
    maxTurns: 1,
    maxCostUsd: 0,
    command: 'cat; echo; cat "$TOOLHELM_ANSWER_FILE" new.txt; echo "key=$ANTHROPIC_API_KEY."; exit 7',
  };
  const p = await evalProject(
    { allow: "files.write", deny: "files.move(to=x)", cases: [hello('a <b> & "c"', { expect: checks })] },
    (_, { turn }) =>
      turn > 0
        ? answer
        : [
            use("files__write", { path: "new.txt", content: "fresh" }),
            use("files__move", { from: "a.txt", to: "x" }),
          ],
    { config: { mcpServers: FILES } },
  );
  const { code, json } = await p.evaluate("--json", "--junit", "reports/junit.xml");
  const { problems, kept } = json.cases[0].trials[0];
  expect([code, json.outcome, problems.length]).toEqual([1, "failed", 14]);
  expect(problems.at(-1)).toContain(`exited with 7.\n${answer}\n${answer}freshkey=.`);
  expect(readdirSync(join(kept, "project"))).toEqual(["a.txt", "new.txt"]);
  expect((await p.cli("replay", join(kept, "trial.jsonl"), "--json")).json.answer).toBe(answer);

  const junit = p.read("reports/junit.xml");
  expect(junit).toContain('name="a &lt;b&gt; &amp; &quot;c&quot;"');
  expect(junit).toContain("]]&gt;&lt;b&gt;&amp;&quot;\\u001b[31m");
  expect(junit).toContain('tests="1" failures="1" errors="0"');
});

test("a tool or an argument that does not exist is refused before anything is spent", async () => {
  const notCalled = ["files.mvoe", { tool: "files.move", args: { form: "a" } }];
  const p = await evalProject({ cases: [hello("x", { expect: { notCalled } })] }, undefined, {
    config: { mcpServers: FILES },
  });
  const { code, stderr } = await p.evaluate();
  expect([code, p.api.requests, litter(p.tmp)]).toEqual([2, [], []]);
  expect(stderr).toMatch(/suite\.json:\d+:\d+: .*no tool files\.mvoe\. Did you mean "files\.move"/);
  expect(stderr).toContain('no argument "form". Did you mean "from"');
});

test("trials with no verdict are neither passed nor dropped", async () => {
  const costly = () => ({ content: "Hello.", usage: { output_tokens: 3000 } });
  const p = await evalProject({ trials: 4, cases: [hello("one"), hello("two")] }, costly);
  const short = await p.evaluate("--json", "--max-total-cost", "0.1", "--junit", "junit.xml");
  expect(short.json).toMatchObject({ outcome: "incomplete", exitCode: 4 });
  expect(short.json.counts.pass + short.json.counts.skipped).toBe(8);
  expect(short.json.cases.map(({ passed }) => passed > 0)).toEqual([true, true]);
  expect(p.read("junit.xml")).toContain('skipped="2"');

  const keyless = await p.start(["eval", ".", "--json"], { env: { ANTHROPIC_API_KEY: "" } }).done;
  expect([keyless.code, keyless.json.cases[0].passRate]).toEqual([2, null]);
  expect(statuses(keyless.json)).toEqual(Array(8).fill("error"));
});

test("a command that cannot start is an error, and one that hangs fails", async () => {
  const cases = [
    hello("absent", { expect: { command: ["no-such-program", "x"] } }),
    hello("hangs", { commandSeconds: 0.2, expect: { command: "sleep 30" } }),
    hello("beside", { expect: { command: ["node", "./check.mjs"] } }),
  ];
  const p = await evalProject({ cases }, undefined, {
    files: { "check.mjs": "", "fixture/check.mjs": "throw 1" },
  });
  expect(statuses((await p.evaluate("--json")).json)).toEqual(["error", "fail", "pass"]);
});

test("trials run side by side", async () => {
  const waiting = [];
  const together = () =>
    new Promise((resolve) => {
      if (waiting.push(resolve) === 12) for (const answer of waiting) answer("Hello.");
    });
  const p = await evalProject({ trials: 12, cases: [hello()] }, together);
  const { code, stderr } = await p.evaluate("--concurrency", "12");
  expect([code, stderr.trimEnd().split("\n").length]).toEqual([0, 12]);
});

test("an interrupt still gives the results", async () => {
  const p = await evalProject({ trials: 3, cases: [hello()] }, () => ({
    content: "Hello there.",
    fault: "stall",
  }));
  const { child, done } = p.start(["eval", ".", "--json", "--concurrency", "1"]);
  await vi.waitFor(() => expect(p.api.requests).toHaveLength(1), 20_000);
  child.kill("SIGTERM");
  const { code, json } = await done;
  expect([code, statuses(json), litter(p.tmp)]).toEqual([143, Array(3).fill("skipped"), []]);
});

test("against a baseline, noise passes and a regression fails", async () => {
  let failures = 0;
  const p = await evalProject({ trials: 5, cases: [hello()] }, () => (failures-- > 0 ? "No." : "Hello."));
  await p.evaluate("--out", "base.json");
  const saved = p.read("base.json");
  failures = 1;
  expect(await p.evaluate("--baseline", "base.json")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("was 5/5: within noise (p=0.50)"),
  });
  failures = 4;
  expect(await p.evaluate("--baseline", "base.json", "--out", "base.json")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("was 5/5: worse (p=0.024)"),
  });
  expect(p.read("base.json")).toBe(saved);
});

test("a recording plays in another folder, and fails loudly once it no longer matches", async () => {
  const script = (body, { turn }) => {
    if (turn === 0) return [use("files__read", { path: "../x" }), use("files__read", { path: "a.txt" })];
    const root = /root, (.*)\. Use/.exec(textOf(resultsOf(body)[0]))?.[1];
    return turn === 1
      ? [use("files__write", { path: `${root}/b.txt`, content: "b" }), use("files__list")]
      : "Hello.";
  };
  const config = { mcpServers: FILES, permissions: { allow: ["files.*"] } };
  const p = await evalProject(
    { cases: [hello("writes", { expect: { files: { "b.txt": true } } })] },
    script,
    { config },
  );
  expect((await p.evaluate("--replay")).stderr).toContain("is missing. Make it with --record.");
  expect((await p.evaluate("--record")).code).toBe(0);
  expect(p.read("recordings/writes.json")).not.toContain(p.tmp);

  const playWith = (name, edit) => {
    const cwd = folder();
    cpSync(p.dir, cwd, { recursive: true });
    utimesSync(join(cwd, "fixture/a.txt"), 1e9, 1e9);
    writeFileSync(join(cwd, name), edit(p.read(name)));
    return p.start(["eval", ".", "--replay"], { cwd, env: { ANTHROPIC_API_KEY: "", TMPDIR: folder() } }).done;
  };
  const withConfig = (more) => playWith("agent.config.json", () => JSON.stringify({ ...config, ...more }));
  const today = new RegExp(new Date().toISOString().slice(0, 10), "g");
  const [old, ...changed] = await Promise.all([
    playWith("recordings/writes.json", (text) => text.replace(today, "2026-03-04")),
    playWith("fixture/a.txt", () => "gamma\n"),
    playWith("suite.json", (text) => text.replace('"task": "writes"', '"task": "other"')),
    withConfig({ system: "Be brief." }),
    withConfig({ mcpServers: { ...config.mcpServers, memory: { builtin: "memory" } } }),
    withConfig({ maxTokens: 50 }),
    withConfig({ limits: { maxTurns: 2 } }),
  ]);
  expect(old.code, old.stderr).toBe(0);
  const wanted = [
    /2 differs in its results.*-alpha\s+\+gamma/s,
    /its task/,
    /its system prompt/,
    /its tools/,
    /its settings/,
    /after 2 of 3/,
  ];
  expect(changed.map(({ code, stderr }) => [code, stderr])).toEqual(
    wanted.map((text) => [1, expect.stringMatching(text)]),
  );
  expect(p.api.requests).toHaveLength(3);
});
