import { mkdirSync, realpathSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { createRules, exactRule } from "../../src/policy/rules.ts";
import { folder } from "../support/folder.ts";

const dir = folder({ "notes/a.md": "", "notes/sub/b.md": "", "secret/key": "", "other/c": "" });
symlinkSync("../secret", join(dir, "notes/out"));
symlinkSync("../secret/new", join(dir, "notes/dangling"));
symlinkSync("loop", join(dir, "notes/loop"));
symlinkSync("notes", join(dir, "alias"));
symlinkSync("../other", join(dir, "secret/away"));

const serverOf = (entry, name = "s") => loadConfig({ mcpServers: { [name]: entry } }, { dir }).servers[0];
const local = serverOf({ command: "x" });
const remote = serverOf({ url: "https://example.com" });
const hits = (effect, condition, args, server = local) =>
  createRules({ [effect]: [`s.t(${condition})`] }).decide(server, "t", args) !== undefined;

describe("names", () => {
  test("deny beats ask beats allow, and the deciding rule is named", () => {
    const rules = createRules({ allow: ["s.*"], ask: ["*.write*"], deny: ["s.write_all"] });
    expect(["read", "a.b/c", "write", "write_all"].map((tool) => rules.decide(local, tool, {}))).toEqual([
      { effect: "allow", rule: "s.*" },
      { effect: "allow", rule: "s.*" },
      { effect: "ask", rule: "*.write*" },
      { effect: "deny", rule: "s.write_all" },
    ]);
    expect(rules.decide(serverOf({ command: "x" }, "ss"), "read", {})).toBeUndefined();
  });

  test("an exact rule matches its tool and no other", () => {
    const name = fc.string({ unit: fc.constantFrom(...'ab.*()" ,\\=\n'), minLength: 1, maxLength: 3 });
    const property = fc.property(name, name, name, name, (server, tool, otherServer, otherTool) => {
      const rules = createRules({ allow: [exactRule(server, tool)] });
      expect(rules.standing(server, tool).match).toBeDefined();
      for (const [s, t] of [
        [otherServer, tool],
        [server, otherTool],
      ]) {
        expect(rules.standing(s, t).match !== undefined).toBe(s === server && t === tool);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
    expect(exactRule("files", "write")).toBe("files.write");
    expect(createRules({ allow: [exactRule("a", "b.c")] }).standing("a.b", "c").match).toBeUndefined();
  });

  test.each([
    "",
    "files",
    "files.",
    "a.b, a.c",
    "a.b(",
    "a.b()",
    "a.b(x)",
    "a.b(x=)",
    "a.b(x!=1)",
    "a.b(x=1,)",
    "a.b(x=1)c",
    'a."b',
    "a.b(x=1), a.c(y=2)",
    "a.b(u=https://)",
    "a.b(u=https://me@h/)",
  ])("%j is malformed", (rule) => expect(() => createRules({ deny: [rule] })).toThrow(/is malformed\. \w/));

  test("standing lists only the argument rules that could change the outcome", () => {
    const rules = createRules({ allow: ["s.t(a=1)"], ask: ["s.t(a=2)", "s.t"], deny: ["s.*(a=3)"] });
    expect(rules.standing("s", "t")).toEqual({
      match: { effect: "ask", rule: "s.t" },
      conditional: [{ effect: "deny", rule: "s.*(a=3)" }],
    });
    expect(rules.standing("s", "u")).toEqual({
      match: undefined,
      conditional: [{ effect: "deny", rule: "s.*(a=3)" }],
    });
  });

  test("rules that match nothing are flagged, unless their server is down", () => {
    const tools = [{ server: "files", tool: "write", inputSchema: { properties: { path: {} } } }];
    const allow = [
      "files.*",
      "files.wirte",
      "file.*",
      "files.write(pth=a)",
      "files.write(path=a)",
      "down.x",
      "*.x",
    ];
    expect(createRules({ allow }).unmatched(tools, ["down"])).toEqual([
      'The allow rule "files.wirte" matches no tool. Did you mean "files.write"?',
      'The allow rule "file.*" matches no tool. Did you mean "files.*"?',
      'The allow rule "files.write(pth=a)" names the argument "pth", which its tool lacks. Did you mean "path"?',
    ]);
  });
});

describe("paths", () => {
  test.each([
    "notes/a.md",
    "./notes//new/x",
    "other/../notes/x",
    `${dir}/notes/x`,
    `file://${dir}/notes/x`,
    "alias/x",
    "notes/a..b",
  ])("allow covers %s", (path) => {
    for (const pattern of ["notes/*", "./notes/", `${dir}/notes/**`, "alias/*"]) {
      expect(hits("allow", `path=${pattern}`, { path })).toBe(true);
    }
  });

  test.each([
    ...[
      "notes/../x",
      "notes/out/key",
      "notes/dangling",
      "notes/loop",
      "notes/out/../x",
      "notes2/x",
      "NOTES/x",
      "/notes/x",
    ],
    ...[
      "notes/..\\x",
      "notes/%2e%2e/x",
      "notes/x\0",
      "notes/",
      "",
      "file://host/notes/x",
      "~/notes/x",
      "notes/.. ",
    ],
    ...[[["notes/a", "x"]], [[]], { a: "notes/a" }, null, undefined],
  ])("allow does not cover %j", (path) => {
    expect(hits("allow", "path=notes/*", { path })).toBe(false);
  });

  test.each([
    ...[
      "secret/key",
      "./secret//key",
      "notes/../secret/key",
      `${dir}/secret/key`,
      "SECRET/Key",
      "secret",
      "/secret/key",
    ],
    ...[
      "notes/out/key",
      "notes/dangling",
      "notes/out/../secret/key",
      "secret/away/c",
      `file://${dir}/%73ecret/key`,
    ],
    ...["secret\\key", " secret/key", '"secret/key"', [["notes/a", "secret/key"]], { to: "secret/key" }],
    `${"./".repeat(20_000)}secret/key`,
  ])("deny and ask catch spelling %#", (path) => {
    expect([hits("deny", "path=secret/*", { path }), hits("ask", "path=secret/*", { path })]).toEqual([
      true,
      true,
    ]);
  });

  test.each(["notes/a.md", "secrets/x", "notes/secret/x", ".", undefined])("deny lets %s by", (path) => {
    expect(hits("deny", "path=secret/*", { path })).toBe(false);
  });

  test("~ is the home folder, in a rule and in an argument", () => {
    expect(hits("deny", "path=~/.ssh/*", { path: join(homedir(), ".ssh/id") })).toBe(true);
    expect(hits("deny", `path=${homedir()}/.ssh/*`, { path: "~/.ssh/id" })).toBe(true);
  });

  test("a leading * allows only within the server's folder, and denies anywhere", () => {
    expect(["a/b.md", "/etc/b.md", "../b.md"].map((path) => hits("allow", "path=*.md", { path }))).toEqual([
      true,
      false,
      false,
    ]);
    expect(["a/.env", "/etc/.ENV", "a.env/."].map((path) => hits("deny", "path=*.env", { path }))).toEqual([
      true,
      true,
      true,
    ]);
  });

  test("a deny holds through a link that its wildcard covers", () => {
    expect(hits("deny", "path=*/key", { path: "notes/out/key" })).toBe(true);
  });

  test("relative paths start from the server's folder arguments", () => {
    const one = serverOf({ command: "x", args: ["-v", "notes"] });
    expect(hits("allow", "path=sub/*", { path: `${dir}/notes/sub/x` }, one)).toBe(true);
    expect(hits("allow", "path=sub/*", { path: `${dir}/sub/x` }, one)).toBe(false);
    const two = serverOf({ command: "x", args: ["notes", "other"] });
    expect(hits("allow", `path=${dir}/notes/*`, { path: "x" }, two)).toBe(false);
    expect(hits("deny", `path=${dir}/other/*`, { path: "x" }, two)).toBe(true);
  });

  test("a * in the folder's own name is no wildcard", () => {
    mkdirSync(join(dir, "st*r"));
    const starred = serverOf({ command: "x", cwd: "st*r" });
    expect(hits("allow", "path=*.md", { path: `${dir}/star/x.md` }, starred)).toBe(false);
  });

  test("a remote server's paths are compared as text, with its folder unknown", () => {
    const allowed = ["docs/./a", "docs/../a", "/docs/a"].map((path) =>
      hits("allow", "path=docs/*", { path }, remote),
    );
    expect(allowed).toEqual([true, false, false]);
    expect(hits("deny", "path=docs/*", { path: "/srv/docs/a" }, remote)).toBe(true);
    expect(hits("deny", "path=/srv/docs/*", { path: "docs/a" }, remote)).toBe(true);
    expect(hits("deny", "path=/srv/docs/*", { path: "/srv/src/a" }, remote)).toBe(false);
  });

  test("the rules agree with the system about where a path leads", () => {
    const steps = fc.array(fc.constantFrom("..", ".", "", "notes", "sub", "out", "alias", "secret", "away"), {
      maxLength: 6,
    });
    let seen = 0;
    const property = fc.property(steps, fc.constantFrom("a.md", "key", "c"), (parts, file) => {
      const path = [".", ...parts, file].join("/");
      for (const spelling of [`${dir}/${path}`, resolve(dir, path)]) {
        let real: string;
        try {
          real = realpathSync.native(spelling);
        } catch {
          continue;
        }
        seen++;
        if (!real.startsWith(`${dir}/notes/`)) expect(hits("allow", "path=notes/*", { path })).toBe(false);
        if (real.startsWith(`${dir}/secret/`)) expect(hits("deny", "path=secret/*", { path })).toBe(true);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 2000 });
    expect(seen).toBeGreaterThan(50);
  });
});

describe("URLs", () => {
  test.each([
    ["https://*.example.com/docs/*", "https://A.Example.com:443/x/../%64ocs/a?q=1", true],
    ["https://*.example.com/*", "https://other.test/.example.com/", false],
    ["https://*.example.com/*", "https://a.example.com@other.test/", false],
    ["https://*.example.com/*", "https://other.test#.example.com/", false],
    ["https://*.example.com/*", "https://a.example.com\\@other.test/", false],
    ["https://*.example.com/*", "https://a.example.com.other.test/", false],
    ["https://example.com/*", "https://example.com:8443/", false],
    ["https://example.com/*", "http://example.com/", false],
    ["https://example.com*", "https://example.com.other.test/", false],
    ["https://example.com*", "https://example.com/a", true],
    ["https://example.com/docs/*", "https://example.com/docs/%2e%2e/admin", false],
    ["https://example.com/docs/*", "https://example.com/docs/..%2fadmin", false],
    ["https://example.com/*.md", "https://example.com/admin?x=.md", false],
    ["https://example.com/*.md?v=*", "https://example.com/admin?x=.md?v=1", false],
    ["https://example.com", "https://example.com/any", true],
    ["http://localhost:*/*", "http://localhost:3000/a", true],
    ["*://example.com:80/*", "http://example.com/", true],
    ["http://192.0.2.*/*", "http://192.0.2.7/", true],
    ["http://192.0.2.*/*", "http://192.0.2.other.test/", false],
    ["https://bücher.example/*", "https://xn--bcher-kva.example/", true],
    ["https://*", "https://example.com:8443/a", true],
    ["example.com/*", "example.com/a", true],
    ["*.example.com/*", "https://other.test/.example.com/", false],
    ["*.example.com/*", "https://a.example.com/x", true],
  ])("allow %s on %s is %s", (pattern, url, expected) => {
    expect(hits("allow", `url=${pattern}`, { url })).toBe(expected);
  });

  test.each([
    ...[
      "HTTPS://EXAMPLE.com./admin/x",
      "http://example.com:8080/admin",
      "example.com/admin/x",
      "https://me@example.com/admin/",
    ],
    ...[
      "https://example.com//%41dmin/x",
      "https://example.com/a/..%2fadmin/x",
      " https://exam\tple.com\\admin\\x",
    ],
  ])("deny catches %j", (url) => {
    for (const pattern of ["https://example.com/admin/*", "example.com/admin/*"]) {
      expect(hits("deny", `url=${pattern}`, { url })).toBe(true);
    }
  });

  test("deny reads an address in any notation, and lets other places by", () => {
    for (const url of ["http://0xc0000207/", "http://[::ffff:192.0.2.7]/"]) {
      expect(hits("deny", "url=http://192.0.2.*/*", { url })).toBe(true);
    }
    expect(hits("deny", "url=https://h/api?do=wipe", { url: "https://h/api?a=1&do=wipe" })).toBe(true);
    expect(hits("deny", "url=https://example.com/admin/*", { url: "https://example.com/docs" })).toBe(false);
    expect(hits("deny", "url=https://example.com/*", { url: "https://other.test/example.com/" })).toBe(false);
  });
});

describe("other values", () => {
  test.each([
    ["a=1, b=true", { a: 1, b: true }, true],
    ["a=1, b=true", { a: 1, b: false }, false],
    ['q="a, (b)"', { q: "a, (b)" }, true],
    ["q=SELECT *", { q: "SELECT a/b FROM t" }, true],
    ["command=ls", { command: "rm x; y/../ls" }, false],
    ["target=notes/*", { target: "notes/../x" }, false],
    ["target=notes/*", { target: "notes/out/key" }, false],
    ["repo=me/*", { repo: "me/thing" }, true],
    ["profile=a", { profile: "x/../a" }, false],
    ["edits.path=notes/*", { edits: [{ path: "notes/a" }, { path: "notes/b" }] }, true],
    ["edits.path=notes/*", { edits: [{ path: "notes/a" }, {}] }, false],
    ["toString=*", {}, false],
  ])("allow %s on %j is %s", (condition, args, expected) => {
    expect(hits("allow", condition, args)).toBe(expected);
  });

  test("deny ignores case and blanks at the ends, and does not take long text for a path", () => {
    expect(hits("deny", "q=drop *", { q: " DROP table t" })).toBe(true);
    expect(hits("deny", "q=*drop *", { q: "select a/b ".repeat(50_000) })).toBe(false);
    expect(hits("deny", "q=*drop *", { q: "file: a note" })).toBe(false);
  });

  test("the folder's own name is no part of a value", () => {
    expect(hits("deny", "q=*f-*", { q: "harmless" })).toBe(false);
  });
});

describe("commands", () => {
  const CHAINED = [
    "git status; rm x",
    "git a && rm x",
    "git a | rm x",
    "git $(rm x)",
    "git `rm x`",
    "git a\nrm x",
    "git a & rm x",
  ];

  test.each([...CHAINED, "git log > ~/.bashrc", "git a <(b)"])(
    "in an allow, * does not cover %j",
    (command) => {
      expect(hits("allow", "command=git *", { command })).toBe(false);
      expect(hits("allow", "shellCmd=git *", { shellCmd: command })).toBe(false);
    },
  );

  test.each(CHAINED)("a deny finds its command inside %j", (command) => {
    expect(hits("deny", "command=rm *", { command })).toBe(true);
  });

  test("an operator that the rule spells out is allowed, and other text is not a command", () => {
    expect(hits("allow", "command=git *", { command: "git log -n 3 'a b'" })).toBe(true);
    expect(hits("allow", "command=git * | head", { command: "git log | head" })).toBe(true);
    expect(hits("allow", "command=git * | head", { command: "git log; rm x | head" })).toBe(false);
    expect(hits("allow", "command=*", { command: "a; b" })).toBe(true);
    expect(hits("allow", "title=Re *", { title: "Re Q&A (draft)" })).toBe(true);
  });
});
