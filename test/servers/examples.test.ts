// Runs the example agents' servers and the examples in the docs, each started as its config says.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { parse } from "../../servers/memory/format.ts";
import { loadConfig } from "../../src/config/load.ts";
import { createRules } from "../../src/policy/rules.ts";
import { connect, entry } from "../server/connect.ts";
import { folder } from "../support/folder.ts";

const example = (name) => `config/examples/${name}/agent.config.json`;
const start = ({ launch: { args, env, cwd } }) => connect(args, { env, cwd });
const decide = (config, tool, args) =>
  createRules(config.permissions).decide(config.servers[0], tool, args)?.effect;

function blocks(page, language) {
  const fenced = readFileSync(`docs/${page}.md`, "utf8").matchAll(/^```(\w+)\n(.*?)^```/gms);
  return [...fenced].filter((match) => match[1] === language).map((match) => match[2]);
}

function serverOf(page, files = {}) {
  const dir = folder({ ...files, "agent.config.json": blocks(page, "json")[0] });
  return loadConfig(join(dir, "agent.config.json")).servers[0];
}

test("the root config works as it is", async () => {
  const { text } = await start(loadConfig("agent.config.json").servers[0]);
  expect(await text("list")).toContain("package.json");
});

test("the organizer moves freely in its folder, but asks before it overwrites", async () => {
  vi.stubEnv("FOLDER", folder({ "a.txt": "" }));
  const config = loadConfig(example("organizer"));
  const move = { from: "a.txt", to: "text/a.txt" };
  expect(await (await start(config.servers[0])).text("move", move)).toBe("Moved a.txt to text/a.txt.");
  expect(decide(config, "move", move)).toBe("allow");
  expect(decide(config, "move", { ...move, overwrite: true })).toBe("ask");
  expect(decide(config, "write", { path: "a.txt" })).toBe("deny");
});

test("the research assistant writes freely only under reports/", () => {
  const config = loadConfig(example("research"));
  expect(decide(config, "write", { path: "reports/pumps.md" })).toBe("allow");
  expect(decide(config, "write", { path: "reports/../pumps.md" })).toBeUndefined();
});

test("the monitor checks its own addresses and no others", async () => {
  const site = createServer((request, response) => {
    if (request.url === "/cut") request.socket.destroy();
    else response.writeHead(Number(request.url.slice(1)), { location: "/500" }).end();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void site.close());
  await once(site, "listening");
  const at = (path) => `http://127.0.0.1:${site.address().port}/${path}`;
  vi.stubEnv("MONITOR_URLS", `${at(200)}, ${at(302)},${at(503)} ${at("cut")}`);
  const { call, text } = await start(loadConfig(example("monitor")).servers[0]);
  const check = async (path) => (await call("check", { url: at(path) })).structuredContent;
  expect(await check(200)).toMatchObject({ up: true, status: 200 });
  expect(await check(302)).toMatchObject({ up: true, status: 302 });
  expect(await check(503)).toMatchObject({ up: false, status: 503 });
  expect(await check("cut")).toMatchObject({ up: false, error: expect.any(String) });
  await expect(text("check", { url: at(201) })).rejects.toThrow("Invalid arguments");
});

test("the modules in docs/tools.md run", async () => {
  const [tools, gallery] = blocks("tools", "ts");
  expect(await (await start(serverOf("tools", { "tools.ts": tools }))).text("triple", { n: 14 })).toBe("42");
  const dir = folder({ "gallery.ts": gallery, "a.png": "abc" });
  const { call } = await connect([entry("module-host"), join(dir, "gallery.ts")]);
  expect((await call("measure")).structuredContent).toEqual({ count: 1, bytes: 3 });
  expect((await call("show", { name: "a.png" })).content).toMatchObject([{ type: "image", data: "YWJj" }]);
});

test.each(["files", "memory"])("the calls in docs/%s.md give what it shows", async (page) => {
  const { text } = await start(serverOf(page));
  const [shown] = blocks(page, "console");
  let actual = "";
  for (const [command, tool, rest] of shown.matchAll(/^\$ toolhelm call \w+\.(\w+)(.*)/gm)) {
    const args = [...rest.matchAll(/(\w+)=(?:"(.*?)"|(\S+))/g)].map(([, key, quoted, bare]) => [
      key,
      quoted ?? bare,
    ]);
    actual += `${command}\n${await text(tool, Object.fromEntries(args))}\n`;
  }
  expect(actual.replace(/\d{4}-\d\d-\d\d/, "2027-01-02")).toBe(shown);
});

test("the notes in docs/memory.md read as it says", () => {
  expect(parse(blocks("memory", "md")[0])).toMatchObject([
    { text: "Deploys go out on Tuesdays.", saved: "2027-01-02" },
    { text: "To restore a backup:\nstop the worker first." },
    { text: "Staging listens on port 8443." },
  ]);
});

test("the bundled servers also run from their source, as any file of tools does", async () => {
  const dir = folder({ "a.md": "" });
  const [files, memory] = await Promise.all(
    ["files", "memory"].map((name) => connect([entry("module-host"), `servers/${name}/index.ts`, dir])),
  );
  await memory.text("remember", { text: "kept" });
  expect(await files.text("search", { pattern: "kept", glob: "*.md" })).toMatch(/^notes.md:3:- kept/);
});
