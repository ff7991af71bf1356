import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, lstatSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { addServer, initConfig } from "../../src/config/edit.ts";
import { loadConfig } from "../../src/config/load.ts";
import { folder } from "../support/folder.ts";
import { refusal, setEnv } from "./helpers.ts";

const read = (path) => readFileSync(path, "utf8");

/** Converts the first of `files` into a config at `target`. */
function convert(files, target = "agent.config.json") {
  const dir = folder(files);
  const from = join(dir, Object.keys(files)[0]);
  const result = initConfig(join(dir, target), { from });
  return { ...result, dir, from, text: read(result.path), written: JSON.parse(read(result.path)).mcpServers };
}
const launches = (path) => loadConfig(path).servers.map(({ launch }) => launch);

describe("initConfig", () => {
  test("the starter loads, and is never overwritten", () => {
    const path = join(folder(), "new", "agent.config.json");
    expect(initConfig(path)).toEqual({ path, servers: ["files"], warnings: [] });
    expect(loadConfig(path)).toMatchObject({ servers: [{ builtin: "files", trust: true }], warnings: [] });
    expect(refusal(() => initConfig(path))).toContain("already exists");
  });

  test("variables are translated, not expanded, and unset ones are listed", () => {
    setEnv({ SET: "the-real-value" });
    const env = { A: "${env:SET}", B: "${input:api-key}", C: "$${literal}" };
    const { written, warnings } = convert({ ".vscode/mcp.json": { servers: { s: { command: "x", env } } } });
    expect(written.s).toEqual({
      command: "x",
      env: { A: "${SET}", B: "${INPUT_API_KEY}", C: "$${literal}" },
    });
    expect(warnings).toEqual([expect.stringContaining("INPUT_API_KEY is not set")]);
  });

  test("relative paths lead where they did", () => {
    const mcpServers = {
      a: {
        command: "./run",
        args: ["${workspaceFolder}/d", "${workspaceFolderBasename}", "${file:t.txt}"],
        envFile: "e",
      },
      b: { command: "python", args: ["-m", "pkg"], cwd: "sub" },
      c: { command: "x", cwd: "${workspaceFolder}/sub" },
    };
    const files = { "old/.cursor/mcp.json": { mcpServers }, "old/e": "A=1", "old/t.txt": "t" };
    for (const target of ["agent.config.json", "new/c.json", "a/b/c/d/c.json"]) {
      const { path, from } = convert(files, target);
      const tidy = (list) => JSON.stringify(list).replace(/new\/\.\.\//g, "");
      expect(tidy(launches(path))).toBe(tidy(launches(from)));
    }
  });

  test("a desktop server with no relative path runs in the new project", () => {
    const mcpServers = { a: { command: "npx", args: ["-y", "pkg"] }, b: { command: "node", args: ["s.js"] } };
    const { written } = convert({ "app/claude_desktop_config.json": { mcpServers }, "app/s.js": "" });
    expect([written.a.cwd, written.b.cwd]).toEqual([undefined, "app"]);
  });

  test("restrictions come along", () => {
    const file = { mcp: { excluded: ["a"] }, excludeTools: ["t"], mcpServers: { a: { command: "x" } } };
    expect(convert({ ".gemini/settings.json": file }).written.a).toEqual({
      command: "x",
      disabled: true,
      excludeTools: ["t"],
    });
  });

  test("literal secrets go to a private .env, and the servers get the same values", () => {
    setEnv({ DB_PASSWORD: "something else", HOST: "h" });
    const mcpServers = {
      anthropic: { command: "x", env: { API_KEY: "hidden-0" } },
      api: { url: "https://h/?key=hidden-1&a=b", headers: { Authorization: "Bearer hidden-2" } },
      db: {
        command: "x",
        args: ["--token", "hidden-3", "pg://me:hidden-4@${HOST}/d"],
        env: { PASSWORD: "hid'#", DEBUG: "1" },
      },
      fallback: { command: "x", env: { TOKEN: "${UNSET:-hidden-5}", OTHER: "ghp_hidden6hidden6hidden6" } },
      off: { command: "x", env: { TOKEN: "hidden-7" }, disabled: true },
      zap: { url: "https://h/s/hidden8hidden8hidden8hidden8/mcp" },
    };
    const { path, dir, from, text, written, warnings } = convert({
      ".mcp.json": { mcpServers },
      ".env": "API_AUTHORIZATION=kept",
    });
    expect(text + warnings).not.toContain("hid");
    expect(written.api.headers.Authorization).toBe("Bearer ${API_AUTHORIZATION_2}");
    expect(written.db.env).toMatchObject({ PASSWORD: "${DB_PASSWORD_2}", DEBUG: "1" });
    expect(launches(path)).toEqual(launches(from));
    expect(loadConfig(path).anthropicKey).toBeUndefined();
    expect(read(join(dir, ".env"))).toMatch(/^API_AUTHORIZATION=kept\n/);
    expect(statSync(join(dir, ".env")).mode & 0o777).toBe(0o600);
  });

  test("the variables of the source's own .env come along, and numbers keep their digits", () => {
    const args = '["${STAGE:-dev}", "${DB}", 1234567890123456789]';
    const dir = folder({
      "old/.mcp.json": `{"mcpServers": {"s": {"command": "x", "args": ${args}, "env": {"V": 3.10}}}}`,
      "old/.env": "STAGE=prod\nDB=orders\nUNUSED=1",
      "new/.env": "DB=other\n",
    });
    const [path, from] = [join(dir, "new/agent.config.json"), join(dir, "old/.mcp.json")];
    initConfig(path, { from });
    for (const file of [path, from]) {
      const expected = { args: ["prod", "orders", "1234567890123456789"], env: { V: "3.10" } };
      expect(loadConfig(file).servers[0].launch).toMatchObject(expected);
    }
    expect(read(join(dir, "new/.env"))).toBe("DB=other\nSTAGE='prod'\nDB_2='orders'\n");
  });

  describe("in a git repository", () => {
    const source = { mcpServers: { s: { command: "x", env: { TOKEN: "hidden-0123" } } } };
    const repository = (files) => {
      const dir = folder({ ".mcp.json": source, ...files });
      const git = (...args) => execFileSync("git", args, { cwd: dir, encoding: "utf8", stdio: "pipe" });
      git("init");
      return { dir, git, init: () => initConfig(join(dir, "sub/c.json"), { from: join(dir, ".mcp.json") }) };
    };

    test.each([
      [{}, "/.env\n"],
      [{ "sub/.gitignore": "a\r\nb" }, "a\r\nb\r\n/.env\r\n"],
      [{ "sub/.gitignore": ".env\n!.env\n" }, ".env\n!.env\n/.env\n"],
      [{ "sub/.gitignore": ".env*" }, ".env*"],
    ])("the secrets are not staged, with %j", (files, ignored) => {
      const { dir, git, init } = repository(files);
      init();
      git("add", "-A");
      expect(git("ls-files", "sub")).toBe("sub/.gitignore\nsub/c.json\n");
      expect(read(join(dir, "sub/.gitignore"))).toBe(ignored);
    });

    test("a .env that is tracked gets none", () => {
      const { dir, git, init } = repository({ "sub/.env": "A=1" });
      git("add", "-A");
      expect(refusal(init)).toContain("git rm --cached .env");
      expect([read(join(dir, "sub/.env")), existsSync(join(dir, "sub/c.json"))]).toEqual(["A=1", false]);
    });
  });

  test("a secret of any characters survives the move, or nothing is written", () => {
    const unit = fc.constantFrom(..."aB7'\"`#\\n \n=$é");
    const property = fc.property(fc.string({ unit, maxLength: 8 }), (middle) => {
      const TOKEN = `Z9${middle}q`;
      const dir = folder({ ".mcp.json": { mcpServers: { s: { command: "x", env: { TOKEN } } } } });
      const path = join(dir, "agent.config.json");
      try {
        initConfig(path, { from: join(dir, ".mcp.json") });
      } catch (error) {
        expect([error.message, existsSync(path)]).toEqual([
          expect.stringContaining(".env cannot hold"),
          false,
        ]);
        return;
      }
      expect(read(path)).not.toContain("Z9");
      expect(launches(path)[0].env.TOKEN).toBe(TOKEN);
    });
    fc.assert(property, { seed: 1, numRuns: 60 });
  });

  test("a broken or missing source writes nothing", () => {
    const dir = folder({ ".mcp.json": { mcpServers: { s: { args: [] } } } });
    const path = join(dir, "agent.config.json");
    expect(refusal(() => initConfig(path, { from: join(dir, ".mcp.json") }))).toMatch(/^.mcp.json:3:5:/);
    expect(refusal(() => initConfig(path, { from: join(dir, "none") }))).toContain("no file at");
    expect(existsSync(path)).toBe(false);
  });
});

describe("addServer", () => {
  const NEW = '"n": { "module": "./n.ts", "args": ["a"] }';
  const add = (path) => addServer(path, "n", { module: "./n.ts", args: ["a"] });

  test.each([
    [
      '\uFEFF{\r\n\t"mcpServers": {\r\n\t\t"a": {"url":"${U}"} // mine, all\r\n\t}\r\n}\r\n',
      `\uFEFF{\r\n\t"mcpServers": {\r\n\t\t"a": {"url":"\${U}"}, // mine, all\r\n\t\t${NEW}\r\n\t}\r\n}\r\n`,
    ],
    [
      '{\n  "mcpServers": {\n    "a": {},\n  },\n}',
      `{\n  "mcpServers": {\n    "a": {},\n    ${NEW},\n  },\n}`,
    ],
    ['{\n  "mcpServers": { /* none */ }\n}', `{\n  "mcpServers": { /* none */\n    ${NEW}\n  }\n}`],
    ["// top\n{}\n", `// top\n{\n  "mcpServers": {\n    ${NEW}\n  }\n}\n`],
  ])("changes nothing else in %j", (before, after) => {
    const path = join(folder({ "c.json": before }), "c.json");
    add(path);
    expect(read(path)).toBe(after);
  });

  test("keeps a link and the file's mode", () => {
    const dir = folder({ "real.json": {} });
    chmodSync(join(dir, "real.json"), 0o640);
    symlinkSync("real.json", join(dir, "link.json"));
    add(join(dir, "link.json"));
    expect(lstatSync(join(dir, "link.json")).isSymbolicLink()).toBe(true);
    expect(statSync(join(dir, "real.json")).mode & 0o777).toBe(0o640);
    expect(loadConfig(join(dir, "real.json")).servers[0].name).toBe("n");
  });

  test.each([
    ['{"mcpServers": {"n": {}}}', "already a server"],
    ['{"mcpServers": []}', "must be an object"],
    ['{"mcpServers": {', "closing }"],
  ])("leaves %s alone", (before, message) => {
    const path = join(folder({ "c.json": before }), "c.json");
    expect(refusal(() => add(path))).toContain(message);
    expect(read(path)).toBe(before);
  });
});
