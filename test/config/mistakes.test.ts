import fc from "fast-check";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { ToolhelmError } from "../../src/core/errors.ts";
import { folder } from "../support/folder.ts";
import { load, loadFirst, refusal, server, setEnv } from "./helpers.ts";

test("every mistake comes at once, in order, with its place and a fix", () => {
  setEnv({ GITHUB_TOKEN: "x" });
  const text = `{
  "modle": "m",
  "maxTurns": 5
  "limits": { "maxCostUsd": "5" },
  "mcpServers": {
    "a": { "comand": "x" },
    "b": { "command": "x", "url": "http://h" },
    "c": { "url": "\${GITHUB_TOKN}", "trust": 1, "trust": true },
    "d": {}
  },
  "permissions": { "deny": ["files__write"] }
}`;
  expect(refusal(() => load(text)).split("\n")).toEqual([
    "agent.config.json has 10 mistakes:",
    'agent.config.json:2:3: modle: Unknown setting. Did you mean "model"?',
    "agent.config.json:3:3: maxTurns: Unknown setting. It belongs in limits.",
    "agent.config.json:4:3: A comma is missing before this.",
    "agent.config.json:4:29: limits.maxCostUsd: It must be a number. Take the quotes off.",
    'agent.config.json:6:12: mcpServers.a.comand: Unknown setting. Did you mean "command"?',
    "agent.config.json:7:5: mcpServers.b: It has command and url. Keep one of them.",
    'agent.config.json:8:19: mcpServers.c.url: The variable GITHUB_TOKN is not set. Set it in the environment, or in .env beside the config. Did you mean "GITHUB_TOKEN"?',
    'agent.config.json:8:49: "trust" is set twice in the same object. Keep one of them.',
    "agent.config.json:9:5: mcpServers.d: A server needs one of command, module, builtin or url.",
    'agent.config.json:11:29: permissions.deny[0]: The rule "files__write" is malformed. A rule names server.tool. Did you mean "files.write"?',
  ]);
});

test.each([
  ["", "1:1: The file is empty"],
  ["[]", "1:1: A config is an object"],
  ["{'model': 1}", '1:2: This is not JSON. Keys and text go in "double quotes"'],
  ["{\n“model”: 1}", "2:1: This is a curly quote"],
  ['{\r\n"system": "C:\\Users"}', "2:11: This text has a lone backslash"],
  ["{\n# note\n}", "2:1: Comments start with //"],
  ['{\n\u00a0"model": "m"}', "2:1: This is a no-break"],
  ["```json\n{}\n```", "1:1: Take out the ``` lines"],
  ['{"model": "m"', "A closing } is missing"],
  ['"mcpServers": {}', "Look for a missing {"],
  [Buffer.from("\uFEFF{}", "utf16le"), "Save it as UTF-8"],
  [Buffer.from('{"system": "café"}', "latin1"), "Save it as UTF-8"],
  ["[".repeat(50_000), "nested more than 100 deep"],
  [{ servers: {} }, 'Did you mean "mcpServers"?'],
  [{ mcpServers: [] }, "mcpServers: It must be an object"],
  ['{"mcpServers": {"__proto__": {"builtin": "files"}}}', "1:17: mcpServers.__proto__: JavaScript reserves"],
  [
    '{"mcpServers": {"s": {"command": "x", "env": {"__proto__": "1"}}}}',
    "env.__proto__: JavaScript reserves",
  ],
  [{ files: { command: "x" } }, 'files: Unknown setting. A server belongs in "mcpServers".'],
  [{ effort: "hihg" }, 'Did you mean "high"?'],
  [{ limits: { maxTurns: 0 } }, "It must be more than 0"],
  [{ limits: { maxTurns: 1.5 } }, "It must be a whole number"],
  [{ prices: { m: { input: 1 } } }, "prices.m.output: It is missing"],
  [{ baseURL: "localhost:11434" }, "must start with https:// or http://"],
  [{ apiKey: "k" }, "It is the key for baseURL"],
  [{ context: { windowTokens: 10, compactAtTokens: 20 } }, "more than windowTokens"],
])("file mistake %#", (content, message) => {
  expect(refusal(() => load(content))).toContain(message);
});

test.each([
  ["npx", "mcpServers.s: It must be an object"],
  [{ command: "npx -y thing" }, "and the rest in args"],
  [{ command: "x", args: "-y thing" }, "args: It must be a list"],
  [{ command: "x", env: { PORT: 80 } }, "env.PORT: It must be text in quotes. Put quotes round it."],
  [{ command: "x", env: { "A=1": "" } }, '"NAME": "value"'],
  [{ command: "x", args: ["a\0"] }, "NUL"],
  [{ command: "x", timeout: 5 }, 'Did you mean "timeoutSeconds"?'],
  [{ command: "x", type: "http" }, "needs a url"],
  [{ command: "x", headers: { A: "b" } }, "only to a server with a url"],
  [{ command: "x", envFile: "none.env" }, "envFile: There is no such file"],
  [{ command: "${UNSET:-}" }, "It is empty once"],
  [{ command: "${A" }, "no closing }"],
  [{ command: "${command:pick}" }, "cannot fill in ${command:…}"],
  [{ command: "${input:key}" }, "${input:key} is read from INPUT_KEY, which is not set"],
  [{ command: "${file:none}" }, "${file:none} is missing"],
  [{ url: "http://a b" }, "not a valid URL"],
  [{ url: "http://h", sandbox: {} }, "can be confined"],
  [{ url: "http://h", headers: { "A:": "b" } }, "header's name"],
  [{ url: "http://h", headers: { A: "b\r\nC: d" } }, "line break"],
  [{ url: "http://h", headers: { A: "Bearer\u00a0b" } }, "no-break space"],
  [{ url: "http://h", headers: { A: "b", a: "c" } }, "another letter case"],
  [{ url: "http://h", oauth: { grant: "client_credentials" } }, "needs clientId and clientSecret"],
])("server mistake %j", (entry, message) => {
  const text = refusal(() => server(entry));
  expect(text).toContain(message);
  expect(text).toMatch(/^agent.config.json:\d+:\d+: mcpServers\.s[^\n]*$/);
});

test("one slip in the syntax is one mistake", () => {
  expect(refusal(() => load('{"limits": {\n"maxTurns": NaN\n}}'))).toMatch(
    /^agent.config.json:2:13: This is not JSON.*$/,
  );
});

test("no message shows a value", () => {
  setEnv({ S: "s3cret\nvalue" });
  const mcpServers = {
    a: { url: "${S}", headers: { A: "${S}" }, trust: "s3cret", type: "s3cret" },
    b: { command: "x ${S}", envFile: "${S}", args: "s3cret", cwd: "${file:${S}}" },
  };
  expect(refusal(() => load({ mcpServers, baseURL: "${S}", permissions: { deny: ["${S}"] } }))).not.toContain(
    "s3cret",
  );
  expect(refusal(() => load('{"apiKey": s3cret}'))).not.toContain("s3cret");
});

test("an object's mistakes are named by key", () => {
  expect(refusal(() => loadConfig({ limits: { maxTurn: 1 } }))).toBe(
    'limits.maxTurn: Unknown setting. Did you mean "maxTurns"?',
  );
});

test("a flood of mistakes is cut short", () => {
  const mcpServers = Object.fromEntries(Array.from({ length: 500 }, (_, i) => [`s${i}`, { command: i }]));
  const lines = refusal(() => load({ mcpServers })).split("\n");
  expect([lines.length, lines.at(-1)]).toEqual([52, "… and 450 more."]);
});

test("any values under real keys give a config or a config error, in every dialect", () => {
  const dir = folder();
  const leaf = fc.oneof(
    fc.jsonValue({ maxDepth: 1 }),
    fc.constantFrom("x", "http://h", "${A}", ["x"], {}, true, 5000),
  );
  const keyed = (keys, value) => fc.dictionary(fc.constantFrom(...keys.split(" ")), value, { maxKeys: 4 });
  const inner = keyed("scopes redirectUri filesystem read grant deny allowed input toString __proto__", leaf);
  const entry = keyed(
    "command url serverUrl module args env envFile headers oauth auth sandbox sandboxEnabled type timeout tools disabledTools includeTools",
    fc.oneof(leaf, inner),
  );
  const top = keyed(
    "permissions mcp inputs projects limits prices serverTools context tools servers",
    fc.oneof(leaf, inner),
  );
  const name = fc.constantFrom(
    "agent.config.json",
    ".mcp.json",
    ".gemini/settings.json",
    ".vscode/mcp.json",
    "opencode.json",
    ".zed/settings.json",
    "copy.json",
  );
  const property = fc.property(name, top, keyed("a toString __proto__", entry), (file, rest, mcpServers) => {
    try {
      for (const { launch } of loadFirst(
        {
          [file]: {
            ...rest,
            [/zed/.test(file) ? "context_servers" : /open/.test(file) ? "mcp" : "mcpServers"]: mcpServers,
          },
        },
        { dir },
      ).servers) {
        expect(launch.command || launch.url).toBeTruthy();
      }
    } catch (error) {
      if (!(error instanceof ToolhelmError)) throw error;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
