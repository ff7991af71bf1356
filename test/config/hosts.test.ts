// Hosts whose files differ in shape or in meaning from the common one.
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { addServer, initConfig } from "../../src/config/edit.ts";
import { loadConfig } from "../../src/config/load.ts";
import { folder } from "../support/folder.ts";
import { loadFirst, refusal, setEnv } from "./helpers.ts";

const run = { command: "x" };

/** Loads the file, and checks that `init --from` makes a config with the same servers and rules. */
function read(files) {
  const config = loadFirst(files);
  const copy = loadConfig(initConfig(join(config.dir, "agent.config.json"), { from: config.path }).path);
  const gist = ({ servers, permissions }) => [servers.map(({ target, ...server }) => server), permissions];
  expect(gist(copy)).toEqual(gist(config));
  return config;
}

test.each([".mcp.json", "servers.json"])("%s needs no wrapper round its servers", (name) => {
  const { servers, warnings } = read({ [name]: { context: run, docs: { type: "http", url: "https://h" } } });
  expect([servers.map((server) => server.name), warnings]).toEqual([["context", "docs"], []]);
});

test.each([
  [".mcp.json", {}, '"mcpServers"'],
  [".zed/settings.json", { theme: "One" }, '"context_servers"'],
  ["opencode.json", { mcp: { a: { enabled: true } } }, "another file"],
  ["config.toml", 'model = "o3"', '"mcp_servers"'],
  [".cursor/mcp.json", { mcpServers: { a: { url: "wss://h" } } }, "stdio, HTTP and SSE only"],
])("%s with no server to use is an error", (name, text, why) => {
  const dir = folder({ [name]: text });
  const convert = () => initConfig(join(dir, "new.json"), { from: join(dir, name) });
  for (const message of [refusal(() => loadConfig(join(dir, name))), refusal(convert)]) {
    expect(message).toContain("has no MCP server");
    expect(message).toContain(why);
  }
});

test("with no wrapper, a broken server is not passed over, and a setting is not taken for one", () => {
  expect(refusal(() => loadFirst({ ".mcp.json": { a: run, b: { args: [] } } }))).toContain(
    "b: A server needs",
  );
  const settings = { model: "opus", statusLine: { command: "./line.sh" } };
  expect(refusal(() => loadFirst({ ".claude/settings.json": settings }))).toContain("has no MCP server");
});

test('a server with "enabled": "false" is not started', () => {
  const file = { mcp: { a: { command: ["x"], enabled: "false" } } };
  expect(refusal(() => loadFirst({ "opencode.json": file }))).toContain("Take the quotes off");
});

test("opencode", () => {
  setEnv({ K: "Zq81-hidden-77Xw" });
  const local = { type: "local", command: ["npx", "-y", "${kept}"], environment: { A: "{file:./a.txt}" } };
  const { servers, warnings } = read({
    "opencode.jsonc": {
      model: "anthropic/claude-sonnet-5-6",
      provider: { anthropic: {} },
      mcp: {
        db: { ...local, timeout: 90_000 },
        docs: {
          type: "remote",
          url: "https://h",
          headers: { Authorization: "Bearer {env:K}" },
          oauth: false,
        },
        "my.git": { type: "remote", url: "https://h", oauth: { clientId: "id", scope: "a b" } },
        off: { ...local, enabled: false },
      },
      tools: { "docs*": false, "my_git_*": false, bash: false },
      permission: { db_drop: "deny", "*_delete": "deny", my_git_log: "ask" },
      agent: { build: { tools: { "docs*": true } } },
    },
    "a.txt": "a",
  });
  expect(servers).toMatchObject([
    {
      launch: { command: "npx", args: ["-y", "${kept}"], env: { A: "a" } },
      startSeconds: 90,
      timeoutSeconds: 90,
      excludeTools: ["drop", "*_delete", "delete"],
    },
    { launch: { headers: { Authorization: "Bearer Zq81-hidden-77Xw" } }, excludeTools: [] },
    { oauth: { clientId: "id", scopes: ["a", "b"] }, includeTools: ["log"] },
  ]);
  expect([servers[1].includeTools, warnings]).toEqual([undefined, []]);
});

test("Zed", () => {
  const { servers, warnings, dir, path } = read({
    ".zed/settings.json": {
      context_server_timeout: 120,
      context_servers: {
        a: { source: "custom", command: "x", args: ["${kept}"], env: null, timeout: 3600 },
        b: { command: { path: "old", args: ["1"], env: { A: "a" } }, settings: {} },
        c: { url: "https://h", oauth: { client_id: "id" } },
        extension: { settings: { database_url: "x" } },
        off: { ...run, enabled: false },
      },
      agent: {
        tool_permissions: {
          tools: { "mcp:a:drop": { default: "deny" }, "mcp:a:read": { default: "allow" } },
        },
        profiles: { write: { context_servers: { b: { tools: { send: false, list: true } } } } },
      },
    },
  });
  expect(servers).toMatchObject([
    { launch: { args: ["${kept}"] }, timeoutSeconds: 3600, maxCallSeconds: 3600, excludeTools: ["drop"] },
    { launch: { command: "old", args: ["1"], env: { A: "a" } }, timeoutSeconds: 120, excludeTools: ["send"] },
    { launch: { url: "https://h" }, oauth: { clientId: "id" } },
  ]);
  expect([dir, warnings]).toEqual([dirname(dirname(path)), [expect.stringContaining("extension of Zed")]]);
});

describe("Codex", () => {
  const toml = `model = "o3"
[mcp_servers.db]
command = "npx" # a comment
args = ["-y", '\${kept}']
env_vars = ["SET", { name = "UNSET" }]
startup_timeout_ms = 20_000
tool_timeout_sec = 120
enabled_tools = ["read", "drop"]
disabled_tools = ["drop"]
required = true
[mcp_servers.db.env]
A = "a"
[mcp_servers.db.tools.read]
approval_mode = "approve"

[mcp_servers."my docs"]
url = "https://h"
bearer_token_env_var = "SET"
http_headers = { X-Team = "a" }
env_http_headers = { X-Set = "SET" }
scopes = ["a"]

[mcp_servers.off]
command = "x"
enabled = false
`;

  test.each([toml, `\uFEFF${toml.replaceAll("\n", "\r\n")}`])("its TOML, however it is saved", (text) => {
    setEnv({ SET: "set" });
    const { servers, warnings } = read({ ".codex/config.toml": text });
    expect(servers).toMatchObject([
      {
        launch: { command: "npx", args: ["-y", "${kept}"] },
        ...{ startSeconds: 20, timeoutSeconds: 120, maxCallSeconds: 120, required: true },
        ...{ includeTools: ["read", "drop"], excludeTools: ["drop"] },
      },
      {
        launch: { headers: { Authorization: "Bearer set", "X-Team": "a", "X-Set": "set" } },
        oauth: { scopes: ["a"] },
      },
    ]);
    expect(servers[0].launch.env).toEqual({ A: "a", SET: "set" });
    expect(warnings).toEqual([
      expect.stringContaining("UNSET"),
      expect.stringContaining("need approval here"),
    ]);
  });

  test("a mistake is placed, and not quoted", () => {
    const message = refusal(() => loadFirst({ "c.toml": "[mcp_servers.a]\ntoken = s3cret" }));
    expect(message).toMatch(/^c.toml:2:9: [^\n]*$/);
    expect(message).not.toContain("s3cret");
    expect(refusal(() => loadFirst({ "c.toml": "a = “b”" }))).toContain("curly quote");
    expect(refusal(() => loadFirst({ "c.toml": '[mcp_servers.a]\ncommand = "x"\nargs = "y"' }))).toMatch(
      /^c.toml: mcp_servers.a.args: It must be a list/,
    );
  });
});

test.each([
  ["cline_mcp_settings.json", { timeout: 3600 }, [3600, 3600]],
  [".roo/mcp.json", { timeout: 30, transportType: "stdio" }, [30, 30]],
  [".roo/mcp.json", { timeout: "30" }, [30, 30]],
  ["copy.json", { timeout: 3600 }, [3600, 3600]],
  ["copy.json", { timeout: 90, autoApprove: [] }, [90, 90]],
  [".cursor/mcp.json", { timeout: 3600, autoApprove: [] }, [3600, 3600]],
  ["mcp.json", { timeout: 90_000, autoApprove: [] }, [90, 1800]],
  [".mcp.json", { timeout: 3600 }, [3.6, 3.6]],
  [".mcp.json", { timeout: 7_200_000 }, [7200, 7200]],
  [".gemini/settings.json", { timeout: 7_200_000 }, [7200, 7200]],
])("%s with %j has these idle and total seconds", (name, entry, seconds) => {
  const { servers, warnings } = read({ [name]: { mcpServers: { a: { ...run, ...entry } } } });
  expect([servers[0].timeoutSeconds, servers[0].maxCallSeconds, warnings]).toEqual([...seconds, []]);
});

test("Gemini CLI's empty list of allowed servers is no limit", () => {
  const file = { mcp: { allowed: [] }, mcpServers: { a: run } };
  expect(read({ ".gemini/settings.json": file }).servers).toHaveLength(1);
});

test("Claude Code's servers know its project folder", () => {
  const args = ["${CLAUDE_PROJECT_DIR}/a", "${CLAUDE_PROJECT_DIR:-.}", "${CLAUDE_PLUGIN_ROOT}"];
  const { servers, dir } = read({ ".mcp.json": { mcpServers: { a: { ...run, args } } } });
  expect(servers[0].launch).toMatchObject({ args: [`${dir}/a`, dir, dir], env: { CLAUDE_PROJECT_DIR: dir } });
});

describe.each([".mcp.json", ".cursor/mcp.json", "copy.json"])("what is another host's in %s", (name) => {
  test("a copy of a server's tool list restricts nothing", () => {
    const { servers, warnings } = read({ [name]: { mcpServers: { a: { ...run, tools: [{ name: "t" }] } } } });
    expect([servers[0].includeTools, warnings]).toEqual([
      undefined,
      [expect.stringContaining('"tools" is not used')],
    ]);
  });

  test("its denials of these servers hold, and the rest is left", () => {
    const permissions = {
      defaultMode: "plan",
      allow: ["Shell(ls)", "mcp__a", "*", "read_file", { tool: "x" }],
      deny: ["Read(.env)", "mcp__a__drop", "Mcp(a:wipe)", "shell.exec(rm *)", "a.own"],
    };
    expect(read({ [name]: { mcpServers: { a: run }, permissions } })).toMatchObject({
      permissions: { allow: [], deny: ["a.drop", "a.wipe", "a.own"] },
      warnings: [expect.stringContaining('"defaultMode", 4 rules in allow, 2 rules in deny')],
    });
  });
});

test.each([[["network"]], ["all"], [{ filesystem: { read: ["."] } }]])(
  "the permissions %j are left",
  (permissions) => {
    expect(read({ "mcp.json": { mcpServers: { a: run }, permissions } }).warnings).toHaveLength(1);
  },
);

test.each([
  ["c.toml", ""],
  ["opencode.json", {}],
  [".mcp.json", { a: run }],
])("no server is added to %s, which would break it", (name, text) => {
  expect(refusal(() => addServer(join(folder({ [name]: text }), name), "b", run))).toContain("init --from");
});
