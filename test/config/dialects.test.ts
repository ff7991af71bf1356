import { basename, dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { folder } from "../support/folder.ts";
import { loadFirst, refusal, server, setEnv } from "./helpers.ts";

const names = (config) => config.servers.map(({ name }) => name);
const run = { command: "x" };

test("Claude Desktop: its settings are ignored, and a server's own variable is left to it", () => {
  const remote = { command: "npx", args: ["--header", "Authorization:${AUTH}"], env: { AUTH: "Bearer t" } };
  const file = { globalShortcut: "", preferences: {}, mcpServers: { remote } };
  for (const name of ["claude_desktop_config.json", "copy.json"]) {
    expect(loadFirst({ [name]: file })).toMatchObject({ warnings: [], servers: [{ launch: remote }] });
  }
  expect(refusal(() => loadFirst({ "agent.config.json": file }))).toContain(
    "globalShortcut: Unknown setting",
  );
});

describe("Claude Code", () => {
  test(".mcp.json", () => {
    const config = loadFirst({
      ".mcp.json": {
        mcpServers: {
          api: {
            type: "streamable-http",
            url: "${BASE:-https://h}/mcp",
            timeout: 90_000,
            oauth: { scopes: "a b" },
          },
          helper: { type: "http", url: "https://h", headersHelper: "./token.sh" },
          socket: { type: "ws", url: "wss://h" },
        },
      },
    });
    expect(config.servers).toMatchObject([
      {
        launch: { transport: "http", url: "https://h/mcp" },
        timeoutSeconds: 90,
        oauth: { scopes: ["a", "b"] },
      },
    ]);
    expect(config.warnings).toEqual([
      expect.stringMatching(/helper: It is left out.*headersHelper/),
      expect.stringMatching(/socket: It is left out/),
    ]);
  });

  test("the restrictions in .claude/settings.json hold, and its approvals do not", () => {
    const permissions = { allow: ["mcp__a"], ask: ["mcp__my_db"], deny: ["Bash(rm *)", "mcp__a__delete_*"] };
    const config = loadFirst({
      ".mcp.json": { mcpServers: { a: run, b: run, "my.db": run } },
      ".claude/settings.json": { permissions },
      ".claude/settings.local.json": { disabledMcpjsonServers: ["b"] },
    });
    expect(names(config)).toEqual(["a", "my.db"]);
    expect(config.permissions).toEqual({ allow: [], ask: ['"my.db".*'], deny: ["a.delete_*"] });
  });

  test("~/.claude.json gives the user's servers, under those of the project", () => {
    const dir = folder();
    const file = {
      numStartups: 3,
      model: "opus",
      mcpServers: { both: { command: "user", args: ["u"] }, off: run, user: run },
      projects: {
        [dir]: { mcpServers: { both: { command: "local" } }, disabledMcpServers: ["off"] },
        "/elsewhere": { mcpServers: { other: run } },
      },
    };
    const config = loadFirst({ ".claude.json": file }, { dir });
    expect(names(config)).toEqual(["both", "user"]);
    expect(config).toMatchObject({
      dir,
      model: "claude-sonnet-5-6",
      warnings: [expect.stringContaining("/elsewhere")],
    });
    expect(config.servers[0].launch).toMatchObject({ command: "local", args: [], cwd: dir });
  });
});

describe("Cursor", () => {
  test("the project is the folder above .cursor", () => {
    const mcpServers = {
      a: {
        command: "npx -y pkg",
        args: ["${workspaceFolderBasename}", 80],
        envFile: ".env",
        autoApprove: ["t"],
      },
      b: { url: "https://h", auth: { CLIENT_ID: "id", CLIENT_SECRET: "${env:S}" } },
    };
    const { dir, path, servers, warnings } = loadFirst({ ".cursor/mcp.json": { mcpServers }, ".env": "S=1" });
    expect(dir).toBe(dirname(dirname(path)));
    expect(servers).toMatchObject([
      { launch: { command: "npx", args: ["-y", "pkg", basename(dir), "80"], env: { S: "1" }, cwd: dir } },
      { oauth: { clientId: "id", clientSecret: "1" } },
    ]);
    expect(warnings).toEqual([expect.stringContaining("permissions.allow")]);
  });

  test("the file in the home folder serves the current project", () => {
    const home = folder({ ".cursor/mcp.json": { mcpServers: { a: run } } });
    setEnv({ HOME: home });
    expect(loadConfig("~/.cursor/mcp.json").dir).toBe(process.cwd());
  });
});

describe("VS Code", () => {
  test("servers and inputs, in mcp.json or settings.json", () => {
    setEnv({ INPUT_PIN: "1234567890" });
    const env = { A: "${input:pin}", B: "${input:path}", C: 1, D: null };
    const mcp = {
      inputs: [
        { id: "pin", password: true },
        { id: "path", default: "here" },
      ],
      servers: { a: { type: "stdio", command: "x", env, dev: { watch: "*" }, gallery: true } },
    };
    for (const files of [{ ".vscode/mcp.json": mcp }, { "settings.json": { "editor.tabSize": 2, mcp } }]) {
      const config = loadFirst(files);
      expect(config.servers[0].launch.env).toEqual({ A: "1234567890", B: "here", C: "1" });
      expect([[...config.secrets.keys()], config.warnings]).toEqual([["1234567890"], []]);
    }
  });

  test("a sandboxed server is confined or left out, never run loose", () => {
    const sandbox = {
      filesystem: { allowWrite: ["${workspaceFolder}/out"] },
      network: { allowedDomains: ["h"] },
    };
    const servers = {
      a: { ...run, sandboxEnabled: true, sandbox },
      b: { ...run, sandboxEnabled: true, sandbox: { filesystem: { denyRead: ["x"] } } },
      c: { ...run, sandbox },
    };
    const config = loadFirst({ ".vscode/mcp.json": { servers } });
    expect(config.servers.map(({ name, sandbox }) => [name, sandbox])).toEqual([
      ["a", { read: [config.dir], write: [join(config.dir, "out")], network: ["h"] }],
      ["c", undefined],
    ]);
    expect(config.warnings.join()).toContain("servers.b: It is left out");
  });
});

describe("Windsurf", () => {
  const mcpServers = { a: { serverUrl: "https://h", disabledTools: ["t"] }, b: { ...run, disabled: true } };

  test.each(["mcp_config.json", "agent.config.json"])("its spellings in %s", (name) => {
    expect(loadFirst({ [name]: { mcpServers } }).servers).toMatchObject([
      { launch: { url: "https://h" }, excludeTools: ["t"] },
    ]);
  });

  test("a mistake is shown where, and as, it is written", () => {
    const text = '{"mcpServers": {"a": {\n  "serverUrl": "h"}}}';
    expect(refusal(() => loadFirst({ "mcp_config.json": text }))).toMatch(
      /^mcp_config.json:2:16: mcpServers.a.serverUrl:/,
    );
  });
});

describe("Gemini CLI", () => {
  test("variables, timeouts and every kind of exclusion", () => {
    setEnv({ T: "t" });
    const config = loadFirst({
      ".gemini/settings.json": {
        model: { name: "gemini" },
        context: { fileName: "GEMINI.md" },
        mcp: { allowed: ["a", "b", "c", "e"], excluded: ["C"] },
        tools: { exclude: ["wipe", "a__drop", "mcp_b_send"] },
        mcpServers: {
          a: { httpUrl: "https://h", headers: { X: "$T-${T}" }, timeout: 5000, excludeTools: ["own"] },
          b: { ...run, includeTools: ["read(file)"], trust: true },
          c: { command: "$UNSET" },
          d: run,
          e: run,
        },
      },
      ".gemini/mcp-server-enablement.json": { e: { enabled: false } },
    });
    expect(config.servers).toMatchObject([
      { launch: { headers: { X: "t-t" } }, timeoutSeconds: 5, excludeTools: ["own", "wipe", "drop"] },
      { includeTools: ["read"], excludeTools: ["wipe", "send"] },
    ]);
    expect(config.warnings).toEqual([expect.stringContaining("trust approves only")]);
  });

  test("a renamed file keeps its exclusions", () => {
    expect(
      loadFirst({ "copy.json": { excludeTools: ["t"], mcpServers: { a: run } } }).servers[0].excludeTools,
    ).toEqual(["t"]);
  });

  test("an unset variable or an unreadable restriction is an error", () => {
    const file = { mcp: { excluded: "a" }, mcpServers: { a: { ...run, env: { K: "$NOT_THERE" } } } };
    const message = refusal(() => loadFirst({ "settings.json": file }));
    expect(message).toContain("mcp.excluded: It must be a list");
    expect(message).toContain("mcpServers.a.env.K: The variable NOT_THERE is not set");
  });
});

test("toolhelm's own settings count in another host's file, and a slip in one is not lost", () => {
  const file = {
    mcpServers: { a: { ...run, excludTools: [] } },
    limits: { maxTurns: 2 },
    permissions: { deny: ["a.*"] },
  };
  expect(loadFirst({ ".mcp.json": file })).toMatchObject({
    limits: { maxTurns: 2 },
    permissions: { deny: ["a.*"] },
    warnings: [expect.stringContaining('Did you mean "excludeTools"?')],
  });
  expect(refusal(() => loadFirst({ ".mcp.json": { permisions: {} } }))).toContain(
    'Did you mean "permissions"?',
  );
  expect(refusal(() => loadFirst({ ".mcp.json": { permissions: { denny: ["a.*"] } } }))).toContain(
    'Did you mean "deny"?',
  );
  expect(
    refusal(() => loadFirst({ ".mcp.json": { ...file, permissions: { deny: ["a.write(x)"] } } })),
  ).toContain("malformed");
  expect(refusal(() => loadFirst({ "nightly.json": { modle: "m" } }))).toContain('Did you mean "model"?');
  expect(refusal(() => server({ ...run, autoApprove: ["t"] }))).toContain("Unknown setting");
});
