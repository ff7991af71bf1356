// What the release with format 1 stored, opened by today's build. This needs git, to build that release.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { createAgent } from "../../src/index.ts";
import { standIn, textOf, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { scripted } from "../support/servers/index.ts";
import { guarded } from "../support/servers/oauth.ts";
import { buildRelease } from "./release.ts";
import { startPostgres } from "./servers.ts";

const built = folder();
let postgres: Awaited<ReturnType<typeof startPostgres>>;

beforeAll(async () => {
  buildRelease(built);
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

/** Makes the call that the message spells out as JSON, and answers with its result. */
function obedient({ messages }) {
  const last = messages.findLast((message) => !textOf(message).startsWith("[toolhelm] Restarted"));
  const [result] = last.content;
  if (result.type === "tool_result" && textOf(result).includes("restarted after"))
    return messages.at(-2).content.flatMap(({ name, input }) => (name ? use(name, input) : []));
  return result.type === "tool_result" ? textOf(result).slice(0, 300) : use(...JSON.parse(textOf(last)));
}
const order = (...call) => JSON.stringify(call);

async function site(config, options = {}) {
  const api = await standIn(obedient);
  const place = project(config, { api, ...options });
  const old = (...args) =>
    new Promise((done) => {
      const child = execFile(
        process.execPath,
        [join(built, "dist/bin.cjs"), ...args],
        { cwd: place.dir, env: place.env },
        (error, stdout) => done({ code: error?.code ?? 0, stdout }),
      );
      // What a browser would do for a login.
      child.stderr.on("data", (text) => /^http\S+$/m.test(text) && fetch(/^http\S+$/m.exec(text)[0]));
      child.stdin.end();
    });
  return { ...place, api, old };
}

const server = () =>
  scripted({ tools: { write: () => "Written.", big: () => `${"x".repeat(30_000)} needle` } });

test.each(["files", "PostgreSQL"])("runs, results, notes and logins, with runs in %s", async (where) => {
  const env = where === "files" ? {} : { TOOLHELM_DATABASE_URL: await postgres.database() };
  const mcpServers = { s: server().entry, m: { builtin: "memory" }, web: (await guarded({})).entry };
  const { old, cli, api } = await site(
    { mcpServers, permissions: { allow: ["s.big", "m.*", "web.*"] } },
    { env },
  );
  expect((await old("login", "web", "--no-browser")).code).toBe(0);
  await old("run", order("m__remember", { text: "Likes plums" }));
  await old("run", order("s__big"));
  const { id } = api.requests.at(-1).messages[1].content.at(-1);
  expect((await old("resume", "last", order("s__write"))).code).toBe(5);

  expect((await cli("resume", "last", "--allow", "s.write")).stdout).toBe("Written.\n");
  expect((await cli("resume", "last", order("read_result", { id, pattern: "needle" }))).stdout).toContain(
    "needle",
  );
  expect((await cli("replay", "last")).code).toBe(0);
  expect((await cli("run", order("m__recall"))).stdout).toContain("Likes plums");
  expect((await cli("run", order("web__ping"))).stderr).toContain("✓ web.ping");
});

test('an "always" of a config file holds, and one of a settings object goes to one agent', async () => {
  const settings = { mcpServers: { s: server().entry } };
  const { dir, api } = await site(settings);
  Object.assign(process.env, api.env);
  const released = await import(/* @vite-ignore */ pathToFileURL(join(built, "dist/index.js")).href);
  const outcomeOf = async (make, config, approve?) => {
    const agent = make(config, { dir, approve });
    onTestFinished(() => agent.close());
    return (await agent.run(order("s__write"))).outcome;
  };
  const file = join(dir, "agent.config.json");
  for (const config of [file, settings]) await outcomeOf(released.createAgent, config, () => "always");
  const outcomes = [];
  for (const config of [file, settings, { ...settings, system: "Another." }, settings])
    outcomes.push(await outcomeOf(createAgent, config));
  expect(outcomes).toEqual(["done", "done", "paused", "done"]);
});

test("a batch that ran out of its total goes on, and repeats nothing", async () => {
  const tools = server();
  const tasks = Array.from({ length: 6 }, (_, n) =>
    JSON.stringify({ id: n, task: order("s__write", { n }) }),
  );
  const config = { mcpServers: { s: tools.entry }, permissions: { allow: ["s.*"] } };
  const { old, cli } = await site(config, { files: { "tasks.jsonl": tasks.join("\n") } });
  const batch = ["batch", "tasks.jsonl", "--out", "out.jsonl", "--concurrency", "1", "--max-total-cost"];
  expect((await old(...batch, "0.009")).code).toBe(4);
  expect((await cli(...batch, "5", "--json")).json).toMatchObject({ exitCode: 0, counts: { done: 6 } });
  expect(tools.calls()).toHaveLength(6);
});

test("eval recordings and baselines", async () => {
  const suite = { cases: [{ name: "reads", task: order("s__big"), expect: { called: "s.big" } }] };
  const config = { mcpServers: { s: server().entry }, permissions: { allow: ["s.*"] } };
  const { old, cli } = await site(config, { files: { "suite.json": suite } });
  expect((await old("eval", "suite.json", "--record", "--out", "baseline.json")).code).toBe(0);
  expect(await cli("eval", "suite.json", "--replay", "--baseline", "baseline.json")).toMatchObject({
    code: 0,
  });
});
