import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openServer } from "../../src/mcp/server.ts";
import { agentWith } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scripted, serverConfig } from "../support/servers/index.ts";
import { bundle } from "./bundle.ts";
import { isRunning, names, open, overStdio, textOf } from "./support.ts";

const until = (check) => vi.waitFor(check, { interval: 10, timeout: 10_000 });
const ping = () => "pong";
const crash = () => {
  console.error("out of cheese");
  process.exit(7);
};
/** Starts descendants that hold the server's pipes and never leave, one of them in a group of its own. */
const breed = ({ detach }, { require }) => {
  const { spawn } = require("node:child_process");
  const start = (detached) => spawn("sleep", ["600"], { stdio: "inherit", detached }).pid;
  return JSON.stringify(detach ? [start(false), start(true)] : [start(false)]);
};

describe("starting", () => {
  test("nothing starts until it is used, then once for all callers, and never after close", async () => {
    const [used, unused] = [overStdio({ tools: { ping } }), overStdio()];
    await Promise.all([used.server.list(), used.server.call("ping", {}), used.server.call("ping", {})]);
    expect([used.pids().length, unused.pids().length]).toEqual([1, 0]);
    await used.server.close();
    expect(await used.server.call("ping", {})).toMatchObject({
      kind: "unsent",
      message: "The server has been closed.",
    });
  });

  test("the older protocol is tried first, and the newer in the same process unless that has quit", async () => {
    const slow = (context) => context.sleep(1000);
    const both = { initialize: ({ protocolVersion }) => ({ protocolVersion }) };
    const fixtures = [
      overStdio({ start: slow }),
      overStdio({ era: "modern", methods: both }),
      overStdio({ era: "modern", methods: both }, { protocol: "modern" }),
      overStdio({ start: slow, era: "modern" }),
      overStdio({ era: "modern", methods: { initialize: undefined } }),
      overStdio({ era: "modern", methods: { initialize: () => process.exit(1) } }),
    ];
    const found = fixtures.map(async ({ server, pids }) => [(await server.list()).protocol, pids().length]);
    expect(await Promise.all(found)).toEqual([
      ["2025-11-25", 1],
      ["2025-11-25", 1],
      ["2026-07-28", 1],
      ["2026-07-28", 1],
      ["2026-07-28", 1],
      ["2026-07-28", 2],
    ]);
  });

  test.each([
    ["modern", "legacy"],
    ["legacy", "modern"],
  ])("a %s server that is set to %s fails, naming the setting", async (era, protocol) => {
    expect((await overStdio({ era }, { protocol }).server.list()).failure).toContain(
      `"protocol": "${protocol}"`,
    );
  });

  test("with too many files open, the limit is named", async () => {
    const program = await bundle(`
      import { closeSync, openSync } from "node:fs";
      import { openServer } from "./src/mcp/server.ts";
      const config = ${JSON.stringify(serverConfig(scripted().entry))};
      const first = openServer(config, {});
      await first.list();
      const files = [];
      try { for (;;) files.push(openSync("/dev/null")); } catch {}
      const { failure } = await openServer(config, {}).list();
      files.forEach((file) => closeSync(file));
      console.log(failure);
      await first.close();`);
    const args = ["-c", 'ulimit -n 256; exec "$@"', "sh", process.execPath, program];
    expect(execFileSync("sh", args, { encoding: "utf8" })).toMatch(
      /too many files are open. Raise `ulimit -n`/,
    );
  });

  test.each([
    [{ command: "no-such-program" }, /"no-such-program" was not found. Install it/],
    [{ command: "node server.js" }, /Put its arguments in "args"/],
    [{ command: import.meta.filename }, /not an executable file/],
    [{ command: "sh", cwd: "/no/such/folder" }, /working folder \/no\/such\/folder does not exist/],
    [
      { command: "sh", args: ["-c", "printf 'TOKEN is not set' >&2; exit 3"] },
      /exited with code 3.*\nTOKEN is not set$/,
    ],
    [{ command: "sh", args: ["-c", "echo Usage: serve FILE"] }, /exited with code 0.*\nUsage: serve FILE$/],
    [{ command: "sh", args: ["-c", "kill -9 $$"] }, /ended by SIGKILL/],
    [
      { command: "sh", args: ["-c", "printf Password:; cat >/dev/null"], startSeconds: 0.3 },
      /not ready after 0.3 s.*\nPassword:/,
    ],
  ])("%j fails with its cause", async (entry, message) => {
    const server = open(entry);
    const listing = await server.list();
    expect(listing.failure).toMatch(message);
    expect(await server.list()).toBe(listing);
  });

  test("close cuts a start short", async () => {
    const { server, pids } = overStdio({ start: (context) => context.sleep(600_000) });
    const listing = server.list();
    await until(() => expect(pids()).toHaveLength(1));
    await server.close();
    expect((await listing).failure).toMatch(/closed/);
    expect(pids().filter(isRunning)).toEqual([]);
  });

  test("a server gets the basic environment and its own, and nothing else", async () => {
    const inherited = {
      CANARY: "1",
      ANTHROPIC_API_KEY: "dummy",
      https_proxy: "http://127.0.0.1:9",
      LC_TIME: "C",
    };
    for (const [name, value] of Object.entries(inherited)) vi.stubEnv(name, value);
    const { server } = overStdio(
      { tools: { env: () => JSON.stringify(process.env) } },
      { env: { OWN: "2" } },
    );
    const env = JSON.parse(textOf(await server.call("env", {})));
    vi.unstubAllEnvs();
    expect(env).toMatchObject({
      OWN: "2",
      https_proxy: inherited.https_proxy,
      LC_TIME: "C",
      TMPDIR: process.env.TMPDIR,
    });
    expect(Object.keys(env).filter((name) => /CANARY|ANTHROPIC/.test(name))).toEqual([]);
  });
});

describe("launchers", () => {
  /** A program of that name, which is the server. */
  function launcher(name, args, variables, env = {}) {
    for (const [key, value] of Object.entries(variables)) vi.stubEnv(key, value);
    onTestFinished(() => void vi.unstubAllEnvs());
    const { dir, file } = scripted({ tools: { env: () => JSON.stringify(process.env) } });
    writeFileSync(join(dir, name), `#!/bin/sh\nexec "${process.execPath}" ${file}\n`, { mode: 0o755 });
    return open({ command: join(dir, name), args, env });
  }
  const seenBy = async (server, variables) =>
    Object.keys(JSON.parse(textOf(await server.call("env", {}))))
      .filter((name) => name in variables)
      .sort();
  const warnedOf = async (server) => (await server.list()).warnings.map((text) => /get (\w+)/.exec(text)[1]);

  test("docker gets its own settings, and each variable that it cannot forward is named", async () => {
    const variables = {
      DOCKER_HOST: "ssh://me@127.0.0.1:9",
      A: "1",
      B: "2",
      C: "3",
      D: "4",
      UV_OFFLINE: "1",
    };
    const args = ["run", "-e", "A", "--env=B", "-e", "C=3", "-e", "D", "-e", "UNSET", "image"];
    const server = launcher("docker", args, variables, { D: "4" });
    expect(await seenBy(server, variables)).toEqual(["D", "DOCKER_HOST"]);
    expect(await warnedOf(server)).toEqual(["A", "B"]);
  });

  test("uvx gets its settings but no password, since the server would see it too", async () => {
    const variables = {
      UV_CACHE_DIR: "/cache",
      UV_INDEX_URL: "https://me:hush@index.test",
      UV_PUBLISH_TOKEN: "hush",
      DOCKER_HOST: "unix:///none",
    };
    const server = launcher("uvx", [], variables);
    expect(await seenBy(server, variables)).toEqual(["UV_CACHE_DIR"]);
    expect(await warnedOf(server)).toEqual(["UV_INDEX_URL"]);
  });

  test("a failure to start names the variable too", async () => {
    vi.stubEnv("TOKEN", "hush");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { failure } = await open({ command: "/no/such/docker", args: ["-e", "TOKEN"] }).list();
    expect(failure).toContain('add "TOKEN": "${TOKEN}" to "env"');
  });
});

describe("a server that stops reading", () => {
  test("and floods us with pings is stopped, and the next call restarts it", async () => {
    const deaf = async (_, { never }) => {
      process.stdin.pause();
      const pings = '{"jsonrpc":"2.0","id":"p","method":"ping"}\n'.repeat(1000);
      while (!(await new Promise((resolve) => process.stdout.write(pings, resolve))));
      return never;
    };
    const { server, pids } = overStdio({ tools: { deaf, ping } });
    expect((await server.call("deaf", {})).message).toMatch(/no longer read/);
    expect(textOf(await server.call("ping", {}))).toBe("pong");
    expect(pids()).toHaveLength(2);
  });

  test("in silence is restarted after a call has timed out, and one that was only slow is not", async () => {
    const hang = ({ deaf }, { never }) => {
      if (deaf) process.stdin.pause();
      setInterval(() => {}, 1000);
      return never;
    };
    const starts = [false, true].map(async (deaf) => {
      const tools = {
        hang: { annotations: { readOnlyHint: true }, run: hang },
        ping: { annotations: { readOnlyHint: true }, run: ping },
      };
      const { server, pids } = overStdio({ tools }, { timeoutSeconds: 1, trust: true });
      expect((await server.call("hang", { deaf })).kind).toBe("unknown");
      expect(textOf(await server.call("ping", {}))).toBe("pong");
      return pids().length;
    });
    expect(await Promise.all(starts)).toEqual([1, 2]);
  });
});

describe("crashes", () => {
  test("a crash is reported, the call is not repeated, and the next call restarts the server", async () => {
    const { server, calls, pids } = overStdio({ tools: { crash, ping } });
    const listing = await server.list();
    expect(await server.call("crash", {})).toMatchObject({
      kind: "unknown",
      message: expect.stringMatching(/code 7.*\nout of cheese/),
    });
    expect(await server.list()).toBe(listing);
    expect(pids()).toHaveLength(1);
    expect(await server.call("ping", {})).toMatchObject({
      kind: "result",
      notes: [expect.stringMatching(/restarted.*code 7/)],
    });
    expect((await server.call("ping", {})).notes).toEqual([]);
    expect(await server.list()).toBe(listing);
    expect(calls().map(({ name }) => name)).toEqual(["crash", "ping", "ping"]);
  });

  test.each([
    [
      "Go",
      "panic: out of cheese\n\ngoroutine 7 [running]:\n",
      "example.com/shop.(*Till).ring[...]({0x86fcf8, 0x1})\n\t/src/till.go:21 +0x263\n",
      "created by main.main in goroutine 1\n\t/src/main.go:9",
    ],
    ["Node", "Error: out of cheese\n", "    at ring (/src/till.js:21:3)\n", "\nNode.js v20.19.0"],
    ["Java", "java.lang.Error: out of cheese\n", "\tat shop.Till.ring(Till.java:21)\n", "\t... 3 more"],
  ])("a long %s stack trace does not push its cause out of the report", async (_, cause, frame, end) => {
    const trace = `${cause}${frame.repeat(30)}${end}\n`;
    const { failure } = await open({ command: "sh", args: ["-c", 'printf %s "$0" >&2', trace] }).list();
    expect(failure).toContain(`${cause.replace("\n\n", "\n")}${frame}`);
    expect(failure).toContain("(more frames)");
  });

  test("a trusted read-only call is repeated once on a new process", async () => {
    const run = ({ mark }, { require }) => {
      const fs = require("node:fs");
      return fs.existsSync(mark) ? "second try" : process.exit(fs.writeFileSync(mark, ""));
    };
    const { server, dir } = overStdio(
      { tools: { read: { annotations: { readOnlyHint: true }, run } } },
      { trust: true },
    );
    const outcome = await server.call("read", { mark: join(dir, "mark") });
    expect(textOf(outcome)).toBe("second try");
    expect(outcome.notes.join()).toMatch(/called again.*restarted/);
  });

  test("a server that failed to start gets five tries, and is then left alone", async () => {
    const server = open({ command: "no-such-program" });
    const messages = [];
    for (let n = 0; n < 6; n++) messages.push((await server.call("any", {})).message);
    expect(messages.map((message) => message.includes("5 times in a row"))).toEqual([
      false,
      false,
      false,
      false,
      false,
      true,
    ]);
    expect(messages[5]).toContain("was not found");
  });

  test("a server that comes up on a later try replaces its failure with its tools", async () => {
    const fixture = scripted({ tools: { ping } });
    const gate = join(fixture.dir, "gate");
    const server = open({
      command: "sh",
      args: ["-c", `test -e ${gate} && exec "${process.execPath}" ${fixture.file}`],
    });
    expect((await server.list()).failure).toBeDefined();
    execFileSync("touch", [gate]);
    expect(textOf(await server.call("ping", {}))).toBe("pong");
    expect(names(await server.list())).toEqual(["ping"]);
  });

  test("a death is seen although a grandchild holds the pipes, and the grandchildren go too", async () => {
    const { server } = overStdio({ tools: { breed, crash } });
    const family = JSON.parse(textOf(await server.call("breed", { detach: process.platform === "linux" })));
    // Descendants outside the group are noted a moment after each reply.
    await sleep(250);
    expect((await server.call("crash", {})).message).toMatch(/code 7/);
    await until(() => expect(family.filter(isRunning)).toEqual([]));
  });
});

describe("ending", () => {
  const stubborn = () => {
    process.on("SIGTERM", () => {});
    setInterval(() => {}, 1000);
  };

  test("close ends a server that ignores EOF and SIGTERM, behind a shell, with all its descendants", async () => {
    const { file, pids } = scripted({ start: stubborn, tools: { breed } });
    const server = openServer(
      serverConfig({ command: "sh", args: ["-c", `"${process.execPath}" ${file}; true`] }),
      {},
    );
    const family = JSON.parse(textOf(await server.call("breed", { detach: process.platform === "linux" })));
    const hooks = process.listenerCount("exit");
    await server.close();
    await until(() => expect([...pids(), ...family].filter(isRunning)).toEqual([]));
    expect(process.listenerCount("exit")).toBe(hooks - 1);
  });

  test("a server that was sent a write has time to save, after the answer is printed", async () => {
    const start = ({ record, sleep }) =>
      void process.stdin.on("end", () => sleep(1000).then(() => record({ saved: true })));
    const { entry, log } = scripted({ start, tools: { ping } });
    const api = await standIn([use("s__ping", {}), "Done."]);
    const { child, done } = project({ mcpServers: { s: entry } }, { api }).start([
      "run",
      "go",
      "--allow",
      "s.*",
    ]);
    await once(child.stdout, "data");
    expect(log()).not.toContainEqual({ saved: true });
    expect((await done).stderr).not.toContain("killed");
    expect(log()).toContainEqual({ saved: true });
  });

  test("if it stays, its kill is reported, and that of one that only read is not", async () => {
    const tools = { write: ping, read: { annotations: { readOnlyHint: true }, run: ping } };
    const lingering = () => ({
      ...scripted({ start: () => void setInterval(() => {}, 1000), tools }).entry,
      trust: true,
    });
    const script = [[use("a__write", {}), use("b__read", {})], "Done."];
    const mcpServers = { a: lingering(), b: lingering() };
    const command = project({ mcpServers }, { api: await standIn(script) }).cli(
      "run",
      "go",
      "--allow",
      "a.*",
    );
    const { agent, of } = await agentWith(script, { mcpServers });
    await agent.run("go");
    await agent.close();
    expect(of("notice")).toMatchObject([
      { text: expect.stringMatching(/^The server "a" was still running 5 s/) },
    ]);
    expect((await command).stderr.match(/"\w" was still running/g)).toEqual(['"a" was still running']);
  });

  test("a host that exits without closing takes its servers with it", async () => {
    const { entry, pids } = scripted({ start: stubborn, tools: { breed } });
    const contents = `
      import { openServer } from "./src/mcp/server.ts";
      const { result } = await openServer(${JSON.stringify(serverConfig(entry))}, {}).call("breed", {});
      console.log(result.content[0].text);
      process.exit();`;
    const family = JSON.parse(execFileSync(process.execPath, [await bundle(contents)], { encoding: "utf8" }));
    await until(() => expect([...pids(), ...family].filter(isRunning)).toEqual([]));
  });
});

describe("what a server prints", () => {
  test("junk on stdout and a flood on stderr hang nothing, and are kept", async () => {
    const noisy = async () => {
      await new Promise((resolve) => process.stderr.write(`${"log\n".repeat(200_000)}last\n`, resolve));
      process.stdout.write('ready\n{"level":"info"}\nworking {');
      return "ok";
    };
    const { server } = overStdio({ tools: { noisy } });
    expect(textOf(await server.call("noisy", {}))).toBe("ok");
    expect(server.output().stray).toEqual(["ready", '{"level":"info"}', "working {"]);
    await until(() => expect(server.output().stderr.at(-1)).toBe("last"));
  });

  test("a deeply nested message that nobody asked for is survived", async () => {
    const deep = () => {
      console.log(`{"jsonrpc":"2.0","id":999,"result":{"a":${"[".repeat(50_000)}${"]".repeat(50_000)}}}`);
      return "ok";
    };
    expect(textOf(await overStdio({ tools: { deep } }).server.call("deep", {}))).toBe("ok");
  });

  test("64 MiB arrives whole, and a reply past the limit costs only its call", async () => {
    const { server, pids } = overStdio({ tools: { big: ({ mib }) => "x".repeat(mib * 2 ** 20) } });
    expect(textOf(await server.call("big", { mib: 64 })).length).toBe(2 ** 26);
    expect(await server.call("big", { mib: 101 })).toMatchObject({
      kind: "unknown",
      message: expect.stringContaining("100 MiB"),
    });
    expect((await server.call("big", { mib: 0 })).kind).toBe("result");
    expect(pids()).toHaveLength(1);
  });
});
