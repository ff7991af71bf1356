// Servers that are not JavaScript: mcp-server-git, and one each on the official Python and Go SDKs.
// This needs Linux, git, uv, Python, Go and their registries.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { beforeAll, describe, expect, inject, onTestFinished, test } from "vitest";
import { createAgent } from "../../src/index.ts";
import { resultsIn } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";

const SOURCES = join(import.meta.dirname, "languages");
const [MCP_1, MCP_2, GIT_SERVER] = ["mcp==1.30.0", "mcp==2.4.1", "mcp-server-git==2026.10.19"];
const [OLDER, NEWER] = ["2025-11-25", "2026-07-28"];
const SETUP_MS = 5 * 60_000;
const LABEL = "Füße 東京 📦";

// Each test has a HOME of its own, so they are given one cache. Set-up fills it, and servers start offline.
const UV = {
  UV_CACHE_DIR: folder(),
  UV_PYTHON_DOWNLOADS: "never",
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("UV_"))),
};
const OFFLINE = { ...UV, UV_OFFLINE: "1" };

async function exec(program, args, cwd = folder()) {
  const env = { ...process.env, ...inject("proxies"), ...UV };
  const { stdout } = await promisify(execFile)(program, args, { cwd, env }).catch((error) => {
    throw error.code === "ENOENT" ? new Error(`These tests need \`${program}\` on PATH.`) : error;
  });
  return stdout.trim();
}

/** The command lines of the processes that work in `dir`, whoever their parent now is. */
function processesIn(dir) {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      if (!/^\d+$/.test(pid) || readlinkSync(`/proc/${pid}/cwd`) !== dir) return [];
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ");
    } catch {
      return [];
    }
  });
}

/** A project whose model makes `calls` on the server `s`, one a turn. `running` is taken at its last turn. */
async function setUp(entry, calls, allow = ["s.*"]) {
  const running = [];
  const api = await standIn((_, { turn }) => {
    if (turn < calls.length) return use(`s__${calls[turn][0]}`, calls[turn][1] ?? {});
    running.push(...processesIn(place.dir));
    return "Done.";
  });
  const place = project({ mcpServers: { s: entry }, permissions: { allow } }, { api });
  return {
    ...place,
    running,
    results: () => api.requests.slice(1).map((body) => resultsIn(body)[0]),
    schemaOf: (tool) => api.requests[0].tools.find(({ name }) => name === `s__${tool}`).input_schema,
  };
}

const NOT_MADE = { code: 6, stderr: expect.stringContaining("s.ship was not a valid call") };
const ok = (text) => ({ isError: false, text });
const failed = (pattern) => ({ isError: true, text: expect.stringMatching(pattern) });

describe("mcp-server-git, started by uvx", () => {
  const args = ["--with", MCP_2, GIT_SERVER];
  const entry = { command: "uvx", args: [...args, "--repository", "."], env: OFFLINE, trust: true };
  const here = { repo_path: "." };
  beforeAll(() => exec("uvx", [...args, "--help"]), SETUP_MS);

  /** One commit, and one file that is not yet added. */
  async function inRepository(calls, allow = []) {
    const place = await setUp(entry, calls, allow);
    const git = (...words) => exec("git", words, place.dir);
    await git("init", "--initial-branch=main");
    await git("config", "user.name", "Zoë");
    await git("config", "user.email", "zoe@example.com");
    await git("config", "core.quotePath", "false");
    await git("add", ".");
    await git("commit", "--message", "Première étape");
    writeFileSync(join(place.dir, "東京.txt"), "hello\n");
    return { ...place, git };
  }

  test("reads need no approval, an error reaches the model, and uvx ends with all under it", async () => {
    const place = await inRepository([
      ["git_log", { ...here, max_count: 1, start_timestamp: null }],
      ["git_status", here],
      ["git_show", { ...here, revision: "no-such-revision" }],
    ]);
    expect(await place.cli("run", "go")).toMatchObject({ code: 0, stdout: "Done.\n" });
    const head = await place.git("rev-parse", "HEAD");
    expect(place.results()).toMatchObject([
      ok(expect.stringMatching(`Commit: ${head}\nAuthor: Zoë\n.*\nMessage: Première étape`)),
      ok(expect.stringMatching(/On branch main.*Untracked files.*東京\.txt/s)),
      failed("no-such-revision"),
    ]);
    expect(place.running).toContainEqual(expect.stringMatching(/python.*mcp-server-git/));
    expect(processesIn(place.dir)).toEqual([]);
  });

  test("a commit waits for approval, and is made once on resuming", async () => {
    const calls = [
      ["git_add", { ...here, files: ["東京.txt"] }],
      ["git_commit", { ...here, message: LABEL }],
      ["git_commit", { ...here, message: LABEL }],
    ];
    const { cli, git, results, dir } = await inRepository(calls, ["s.git_add"]);
    expect(await cli("run", "go")).toMatchObject({
      code: 5,
      stderr: expect.stringContaining("--allow s.git_commit"),
    });
    expect(await git("log", "--format=%s")).toBe("Première étape");
    expect(processesIn(dir)).toEqual([]);

    expect(await cli("resume", "last", "--allow", "s.git_commit")).toMatchObject({ code: 0 });
    expect(await git("log", "--format=%s")).toBe(`${LABEL}\nPremière étape`);
    expect(await git("show", "--format=", "--name-only")).toBe("東京.txt");
    expect(results()[1]).toMatchObject(failed('"s" restarted'));
    expect(results()[2]).toMatchObject(ok(expect.stringContaining(await git("rev-parse", "HEAD"))));
  });
});

/** The file in which our two servers note what happens to them. */
function notebook() {
  const LOG = join(folder({ log: "" }), "log");
  const lines = () => readFileSync(LOG, "utf8").split("\n").slice(0, -1);
  return { LOG, noted: (key) => lines().flatMap((line) => JSON.parse(line)[key] ?? []) };
}

const overStdio = (command, args, env, settings?) => async (calls) => {
  const { LOG, noted } = notebook();
  return { ...(await setUp({ command, args, env: { ...env, LOG }, ...settings }, calls)), noted };
};

const overHttp = (command, args, env) => async (calls) => {
  const { LOG, noted } = notebook();
  const child = spawn(command, [...args, "--http"], { env: { ...process.env, ...env, LOG }, detached: true });
  const closed = once(child, "close");
  onTestFinished(async () => {
    if (child.exitCode === null) process.kill(-child.pid, "SIGKILL");
    await closed;
  });
  let log = "";
  child.stderr.on("data", (text) => {
    log += text;
  });
  for await (const port of createInterface(child.stdout)) {
    return { ...(await setUp({ url: `http://127.0.0.1:${port}/mcp` }, calls)), noted };
  }
  await closed;
  throw new Error(`The server did not start: ${log}`);
};

function testBasics(start, protocol) {
  test(`check finds protocol ${protocol}, and nothing to repair`, async () => {
    const { code, json } = await (await start([])).cli("check", "--json");
    expect(json.servers).toMatchObject([{ ok: true, protocol, problems: [], repairs: [], strayOutput: [] }]);
    expect(code).toBe(0);
  });

  test(`progress arrives in order in ${protocol}`, async () => {
    const place = await start([["count"]]);
    const { stdout } = await place.cli("run", "go", "--events");
    const events = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(events.filter(({ type }) => type === "progress")).toMatchObject([
      { progress: 1, total: 2, message: "étape 1" },
      { progress: 2, total: 2, message: "étape 2" },
    ]);
    expect(place.results()).toMatchObject([ok("counted")]);
  });
}

function testProcess(start, parcel) {
  test("its log stays out of the output, and it leaves by itself when the run ends", async () => {
    const place = await start([["ship", parcel]]);
    const { code, stdout, stderr } = await place.cli("run", "go");
    expect({ code, stdout }).toEqual({ code: 0, stdout: "Done.\n" });
    expect(stderr).toMatch(/^✓ s\.ship .*\ndone .*\n$/);
    expect(place.noted("event")).toEqual(["started", "ended"]);
    expect(place.running).toContainEqual(expect.stringMatching(/\/server(\.py)? $/));
    expect(processesIn(place.dir)).toEqual([]);
  });

  test("a crash is reported with its log and its cause, and the next call restarts it", async () => {
    const place = await start([["ship", parcel], ["crash"], ["cities"]]);
    expect(await place.cli("run", "go")).toMatchObject({ code: 0 });
    expect(place.results().slice(1)).toMatchObject([
      failed(new RegExp(`outcome unknown.*exited with code 2.*shipping ${LABEL}.*out of parcels`, "s")),
      ok(expect.stringMatching(/Zürich.*restarted/s)),
    ]);
    expect(place.noted("event")).toEqual(["started", "started", "ended"]);
    expect(processesIn(place.dir)).toEqual([]);
  });
}

describe.each([
  { sdk: MCP_1, protocol: OLDER, exception: /tool divide: division by zero/ },
  { sdk: MCP_2, protocol: NEWER, exception: /Error executing tool divide/ },
])("the Python SDK, $sdk", ({ sdk, protocol, exception }) => {
  const python = ["run", "--quiet", "--no-project", "--with", sdk, "python"];
  const launch = ["uv", [...python, join(SOURCES, "server.py")], OFFLINE];
  beforeAll(() => exec("uv", [...python, "-c", "import mcp"]), SETUP_MS);

  describe.each([
    ["stdio", overStdio(...launch)],
    ["HTTP", overHttp(...launch)],
  ])("over %s", (transport, start) => {
    testBasics(start, transport === "stdio" ? OLDER : protocol);
    if (transport === "stdio") testProcess(start, { parcel: { label: LABEL } });

    test("a tool's question reaches the person", async () => {
      // Version 2 cannot ask in the newer protocol, which HTTP begins in.
      const switches = transport === "HTTP" && protocol === NEWER;
      const place = await start(switches ? [["confirm"], ["confirm"]] : [["confirm"]]);
      Object.assign(process.env, place.env);
      const elicit = () => ({ action: "accept", content: { name: LABEL } });
      const agent = createAgent(join(place.dir, "agent.config.json"), { elicit });
      await agent.run("go").finally(() => agent.close());
      const first = switches ? [failed('"protocol": "legacy"')] : [];
      expect(place.results()).toMatchObject([...first, ok(expect.stringContaining(`signed by ${LABEL}`))]);
    });

    test("pydantic's $defs and nullable unions reach the model, and are checked before a call", async () => {
      const place = await start([
        ["ship", { parcel: { label: LABEL, inside: [{ label: "é" }] }, speed: "fast", due: null }],
        ["ship", { parcel: { label: "a", inside: [{ label: "b", grams: 0 }] }, speed: "warp", due: 3 }],
      ]);
      expect(await place.cli("run", "go")).toMatchObject(NOT_MADE);
      expect(place.schemaOf("ship")).toMatchObject({
        properties: {
          parcel: { $ref: "#/$defs/Parcel" },
          due: { anyOf: [{ type: "string", format: "date" }, { type: "null" }] },
        },
        $defs: {
          Parcel: { properties: { inside: { items: { $ref: "#/$defs/Parcel" } } } },
          Speed: { enum: ["slow", "fast"] },
        },
      });
      const inner = "Parcel(label='é', grams=100, inside=[])";
      expect(place.noted("got")).toEqual([
        `(Parcel(label='${LABEL}', grams=100, inside=[${inner}]), <Speed.FAST: 'fast'>, None, 'g')`,
      ]);
      expect(place.results()[1]).toMatchObject(
        failed(/inside\[0\]\.grams: .*speed: .*due: .*Nothing was run/s),
      );
    });

    test("structured results are given once and unrounded, and errors and exceptions are survived", async () => {
      const place = await start([
        ["refuse"],
        ["divide"],
        ["ship", { parcel: { label: LABEL }, due: "2027-02-30" }],
        ["ship", { parcel: { label: LABEL }, due: "2027-02-28" }],
        ["cities"],
      ]);
      expect(await place.cli("run", "go")).toMatchObject({ code: 0 });
      expect(place.results()).toMatchObject([
        failed("no road to Århus"),
        failed(exception),
        // Formats are left to the server.
        failed(/due.*valid date/s),
        ok(expect.any(String)),
        ok("Zürich\n東京"),
      ]);
      // Only version 1 indents it.
      expect(place.results()[3].text.replace(/\n *|(?<=:) /g, "")).toBe(
        `{"label":"${LABEL}","serial":18446744073709551615,"due":"2027-02-28","price":2.0}`,
      );
    });
  });

  test("a slow start ends in the newest protocol that is asked for, with one process", async () => {
    const slow = overStdio("sh", ["-c", 'sleep 1.5; exec uv "$@"', "sh", ...launch[1]], OFFLINE, {
      protocol: protocol === NEWER ? "modern" : undefined,
    });
    const place = await slow([]);
    expect((await place.cli("check", "--json")).json.servers).toMatchObject([{ ok: true, protocol }]);
    expect(place.noted("event")).toEqual(["started", "ended"]);
  });
});

describe("the Go SDK", () => {
  const program = join(folder(), "server");
  const start = overStdio(program, [], {});
  const parcel = { label: LABEL, grams: 65535, floor: null, tags: null, extra: [1, { a: null }] };
  // Without -modcacherw, the temporary HOME could not be removed.
  beforeAll(() => exec("go", ["build", "-modcacherw", "-buildvcs=false", "-o", program], SOURCES), SETUP_MS);

  testBasics(start, OLDER);
  testBasics(overStdio(program, [], {}, { protocol: "modern" }), NEWER);
  testProcess(start, parcel);

  test("`true` schemas and nullable types reach the model, and are checked before a call", async () => {
    const place = await start([
      ["ship", parcel],
      ["ship", { ...parcel, grams: 65536, floor: "1", colour: "red" }],
    ]);
    expect(await place.cli("run", "go")).toMatchObject(NOT_MADE);
    expect(place.schemaOf("ship")).toMatchObject({
      properties: {
        label: { description: "What the parcel 📦 says" },
        floor: { type: ["null", "integer"] },
        tags: { type: ["null", "array"] },
        extra: true,
      },
      additionalProperties: false,
    });
    expect(place.noted("got")).toEqual([parcel]);
    expect(place.results()[1]).toMatchObject(failed(/grams: .*floor: .*colour: .*Nothing was run/s));
  });

  test("structured results are given once and unrounded, and an error is survived", async () => {
    const place = await start([["refuse"], ["ship", parcel], ["cities"]]);
    expect(await place.cli("run", "go")).toMatchObject({ code: 0 });
    expect(place.results()).toMatchObject([
      failed("no road to Århus"),
      ok(`{"label":"${LABEL}","serial":18446744073709551615,"stops":null}`),
      ok('["Zürich","東京"]'),
    ]);
  });
});
