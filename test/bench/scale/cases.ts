// What grows, its usual size, and the commands that are timed at a size.
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { use } from "../../support/api/index.ts";
import { generateCatalog } from "../catalogs.ts";
import { prose } from "../data.mjs";
import { directJob } from "../jobs.ts";
import { play } from "../policy.ts";
import { cli } from "./site.ts";

const range = (length) => Array.from({ length }, (_, i) => i);
const DONE = "All done.";
const answers = { model: () => () => DONE };
const LOOK = { s: [{ name: "look", inputSchema: { type: "object" } }] };
const oneCallEach = {
  model:
    () =>
    (_, { turn }) =>
      turn === 0 ? use("s__look") : DONE,
  overlaps: true,
};

const planned = (plan) => ({ model: () => play(plan) });

async function withCatalog(site, catalog) {
  site.configure(catalog);
  const job = directJob(catalog, 3, 3);
  // The first launch fills the remembered catalog.
  await site.once(cli("run", job.task), job.answer, planned(job.plan));
  await site.timeBoth("`run`, 3 tools used", ["run", job.task], job.answer, planned(job.plan));
  await site.time("`check`", cli("check"), "tracker");
}

async function tools(site, count) {
  await withCatalog(site, generateCatalog(count, 5));
  await site.time("`tools`", cli("tools"), "get_project");
  await site.time("`tools --search`", cli("tools", "--search", "archive a wiki comment"), "archive_comment");
  await site.time("`call`", cli("call", "tracker.get_project", "id=1"), "Result 1.");
}

const servers = (site, count) => withCatalog(site, generateCatalog(count * 10, count));

async function turns(site, count) {
  site.configure(LOOK, { context: { compactAtTokens: 40_000 } });
  const model = () => {
    let made = 0;
    return ({ messages }) => {
      if (JSON.stringify(messages.at(-1)).includes("Summarize the conversation")) return "Records were read.";
      return made < count ? use("s__look", { record: made++ }) : DONE;
    };
  };
  await site.timeBoth("`run`, compacting", ["run", "Read each record."], DONE, { model });
  await site.time("`show`", cli("show", "last"), DONE);
  await site.time("`show --html`", cli("show", "last", "--html", "--out", "run.html", "--json"), "run.html");
  await site.time("`replay`", cli("replay", "last"), DONE);
  await site.timeBoth("`resume`", ["resume", "last", "Go on."], DONE, answers);
}

async function calls(site, count) {
  site.configure(LOOK);
  function* direct(model) {
    const results = yield* model.call(range(count).map((record) => use("s__look", { record })));
    return `${new Set(results).size} results.`;
  }
  await site.timeBoth("`run`", ["run", "Read them all."], `${count} results.`, planned(direct));
}

async function scriptCalls(site, count) {
  site.configure(LOOK);
  const code = `const all = await Promise.all(Array.from({ length: ${count} }, (_, record) => call("s.look", { record })));
    return all.length + " results.";`;
  function* plan(model) {
    return (yield* model.call([use("run_code", { code })]))[0];
  }
  await site.time("`run`", cli("run", "Read them all."), `${count} results.`, planned(plan));
}

async function result(site, megabytes) {
  site.configure({ s: [{ name: "dump", inputSchema: { type: "object" } }] });
  const after = (next) =>
    planned(function* (model) {
      const dump = use("s__dump", { bytes: megabytes * 1e6 });
      let [text] = yield* model.call([dump]);
      for (const call of next(dump.id)) [text] = yield* model.call([call]);
      return text;
    });
  const run = ["run", "Find the last order."];
  await site.timeBoth(
    "`run`",
    run,
    "Stored result",
    after(() => []),
  );
  const reads = (id) => [
    ...range(9).map((page) => use("read_result", { id, offset: page * 100_000 })),
    use("read_result", { id, pattern: "the last order" }),
  ];
  await site.time("10 × `read_result`", cli(...run), "1 match", after(reads));
  const code = (id) => [
    use("run_code", { code: `return JSON.parse((await readResult("${id}")).text).at(-1).note` }),
  ];
  await site.time("`run_code`", cli(...run), "the last order", after(code));
  await site.time("`call`", cli("call", "s.dump", `bytes=${megabytes * 1e6}`), "the last order");
}

async function piped(site, kilobytes) {
  site.configure(LOOK);
  const stdin = site.write("input.txt", prose(1)(kilobytes * 200).slice(0, kilobytes * 1000));
  await site.timeBoth("`run`", ["run", "Sum this up."], DONE, { ...answers, stdin });
}

async function storedRuns(site, count) {
  site.configure(LOOK);
  await site.once(cli("run", "Look it up."), DONE, oneCallEach);
  const runs = join(site.dir, "state/runs");
  const file = readdirSync(runs).find((name) => name.endsWith(".jsonl"));
  const [id, journal] = [file.replace(".jsonl", ""), readFileSync(join(runs, file), "utf8")];
  for (const i of range(count - 1)) {
    // These sort as older than the real one.
    const copy = `20200101-000000-${String(i).padStart(9, "0")}`;
    site.write(`state/runs/${copy}.jsonl`, journal.replaceAll(id, copy));
  }
  await site.time("`runs`", cli("runs"), id);
  await site.time("`runs --all`", cli("runs", "--all"), id);
  await site.time(
    "`runs --prune --dry-run`",
    cli("runs", "--prune", "--keep", "1", "--dry-run"),
    `${count - 1} runs`,
  );
  await site.timeBoth("`resume last`", ["resume", "last", "Go on."], DONE, answers);
}

async function notes(site, count) {
  site.builtin("memory", "notes");
  const words = prose(2);
  const all = range(count).map(() => `- ${words(18)} <!-- saved 2027-01-02 -->\n`);
  const before = () => site.write("notes/notes.md", `${all.join("")}- The boiler is serviced in May.\n`);
  const call = (...args) => cli("call", ...args);
  await site.time("`call memory.recall`", call("memory.recall", `query=boiler serviced ${words(2)}`), "May", {
    before,
  });
  await site.time("`call memory.remember`", call("memory.remember", "text=A new note."), "Saved", { before });
}

async function files(site, count) {
  site.builtin("files", "tree");
  const words = prose(3);
  for (const i of range(count)) site.write(`tree/${i % 50}/${i}.txt`, words(200));
  site.write("tree/9/last.txt", "The boiler is serviced in May.");
  await site.time("`call files.search`", cli("call", "files.search", "pattern=boiler is"), "last.txt");
  await site.time("`call files.list`, by glob", cli("call", "files.list", "glob=la*.txt"), "last.txt");
}

async function rows(site, count) {
  site.configure(LOOK);
  site.write(
    "in.jsonl",
    range(count)
      .map((id) => `{"id":${id},"task":"Look up ${id}."}\n`)
      .join(""),
  );
  const batch = cli("batch", "in.jsonl", "--out", "out.jsonl", "--json");
  const before = () => {
    for (const name of ["out.jsonl", "state"]) rmSync(join(site.dir, name), { recursive: true, force: true });
  };
  await site.time("`batch`", batch, `"done":${count}`, { ...oneCallEach, before });
  await site.time("`batch`, all done before", batch, `"done":${count}`);
}

async function evalCases(site, count) {
  site.configure(LOOK);
  const expect = { answer: { contains: DONE }, called: "s.look" };
  site.write("suite.json", {
    outside: site.dir,
    cases: range(count).map((i) => ({ name: `case ${i}`, task: `Look up ${i}.`, expect })),
  });
  await site.time("`eval --record`", cli("eval", "suite.json", "--record"), `case ${count - 1}`, oneCallEach);
  await site.time("`eval --replay`", cli("eval", "suite.json", "--replay"), `case ${count - 1}`);
}

async function fixed(site) {
  await site.time("bare Node", [site.write("empty.cjs", "")], "");
  await site.time("`--help`", cli("--help"), "Usage:");
  const before = () => rmSync(join(site.dir, "agent.config.json"), { force: true });
  await site.time("`init`", cli("init", "--json"), "agent.config.json", { before });
  await site.time("`demo`", cli("demo", "--json"), "done");
}

/** A case with no size is timed once. */
export const CASES = {
  start: { measure: fixed },
  tools: { usual: 250, unit: "tools", measure: tools },
  servers: { usual: 3, unit: "servers", measure: servers },
  turns: { usual: 200, unit: "turns", measure: turns },
  calls: { usual: 20, unit: "calls in a reply", measure: calls },
  script: { usual: 100, unit: "calls in a script", measure: scriptCalls },
  result: { usual: 1, unit: "MB result", measure: result },
  piped: { usual: 50, unit: "KB piped in", measure: piped },
  runs: { usual: 1000, unit: "stored runs", measure: storedRuns },
  notes: { usual: 1000, unit: "notes", measure: notes },
  files: { usual: 500, unit: "files", measure: files },
  batch: { usual: 200, unit: "rows", measure: rows },
  eval: { usual: 5, unit: "eval cases", measure: evalCases },
};
