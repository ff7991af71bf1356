// The main job: the unmodified reference filesystem server tidies a real folder.
import { readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { resultsIn } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";

const SERVER = resolve("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
const TIDY = ["jpg", "jpg/b.jpg", "txt", "txt/a.txt", "txt/c.txt"];

/** Decides what to move from what the server lists. */
function tidy(body, { turn }) {
  if (turn === 0) return use("fs__list_directory", { path: "." });
  if (resultsIn(body)[0].text.includes("restarted"))
    return body.messages.at(-2).content.flatMap(({ name, input }) => (name ? use(name, input) : []));
  if (turn > 1) return `Moved ${resultsIn(body).filter(({ text }) => text.includes("moved")).length} files.`;
  return [...resultsIn(body)[0].text.matchAll(/\[FILE\] (.+\.(\w+))/g)].flatMap(([, name, kind]) => [
    use("fs__create_directory", { path: kind }),
    use("fs__move_file", { source: name, destination: `${kind}/${name}` }),
  ]);
}

async function setUp(allow) {
  const api = await standIn(tidy);
  const config = {
    mcpServers: { fs: { command: process.execPath, args: [SERVER, "inbox"], trust: true } },
    permissions: { allow },
  };
  const made = project(config, {
    api,
    files: { "inbox/a.txt": "a", "inbox/b.jpg": "b", "inbox/c.txt": "c" },
  });
  return { ...made, api, inbox: () => readdirSync(join(made.dir, "inbox"), { recursive: true }).sort() };
}

test("through the command, with a pause and the very command that it prints", async () => {
  const { cli, start, inbox, api } = await setUp([]);
  const paused = await cli("run", "Sort the inbox by type");
  expect(paused).toMatchObject({ code: 5, stdout: "" });
  expect(paused.stderr).toMatch(/fs\.move_file .*\n\s+source: "a\.txt"/);
  expect(inbox()).toEqual(["a.txt", "b.jpg", "c.txt"]);

  const command = /toolhelm (resume \S+ --allow .*)/.exec(paused.stderr)[1];
  const done = await start(command.split(" "), { cwd: "/" }).done;
  expect(done).toMatchObject({ code: 0, stdout: "Moved 3 files.\n" });
  expect(done.stderr).toMatch(
    /done · 13 calls \(6 not started\) · \$0\.\d+ · \d+% cached · \S+ · run \S+\n$/,
  );
  expect(inbox()).toEqual(TIDY);
  expect(api.requests).toHaveLength(4);
});

test("through the built library", async () => {
  const { dir, inbox, api } = await setUp(["fs.*"]);
  Object.assign(process.env, api.env);
  const { createAgent } = await import(/* @vite-ignore */ pathToFileURL(resolve("dist/index.js")).href);
  const listeners = process.listenerCount("SIGINT");
  const agent = createAgent(join(dir, "agent.config.json"));
  expect(await agent.run("Sort the inbox by type")).toMatchObject({
    outcome: "done",
    answer: "Moved 3 files.",
  });
  expect(process.listenerCount("SIGINT")).toBe(listeners);
  await agent.close();
  expect(inbox()).toEqual(TIDY);
});
