import { createHash, generateKeyPairSync, X509Certificate } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { expect, test } from "vitest";
import { agentWith } from "../support/agent.ts";
import { use } from "../support/api/vitest.ts";
import { folder } from "../support/folder.ts";
import { ALLOW, acting, callOf, FILES, treeOf } from "../undo/support.ts";

const KEY = generateKeyPairSync("rsa", { modulusLength: 1024 }).privateKey.export({
  type: "pkcs8",
  format: "pem",
});
const KEY_LINES = KEY.split("\n").slice(1, -2);
// In pieces, so that no scanner takes them for real.
const TOKENS = [
  ["ghp", "_", "a1B2".repeat(9)],
  ["AK", "IA", "Q7".repeat(8)],
  ["xox", "b-12345-", "x9".repeat(12)],
  ["sk_", "live_", "z8".repeat(12)],
].map((parts) => parts.join(""));
const AWS_SECRET = "w3Ja".repeat(10);

/** Makes each call in a run of its own, and gives its text, or "asked" if it was put to a person. */
async function caller(files, permissions = {}, options = {}) {
  const dir = folder(files);
  let next: unknown;
  const { agent, of, api } = await agentWith(
    (_, { turn }) => (turn ? "Done." : next),
    { mcpServers: { files: FILES }, permissions: { allow: ["files.*"], ...permissions } },
    { dir, ...options },
  );
  const call = async (tool, args) => {
    next = callOf([tool, args]);
    const { outcome } = await agent.run("Go");
    return outcome === "paused" ? "asked" : of("result").at(-1).text;
  };
  return { dir, call, api };
}

const CREDENTIALS = [
  ".ssh/id_ed25519",
  ".aws/credentials",
  ".npmrc",
  ".mcp.json",
  "tls.pem",
  ".envrc",
  ".config/gh/hosts.yml",
  "sub/agent.config.json",
];

test("credential files are listed, and no call gets at their content", async () => {
  const { dir, call, api } = await caller({
    ...Object.fromEntries(CREDENTIALS.map((path) => [path, "SECRET"])),
    "dotfiles/netrc": "SECRET",
  });
  fs.symlinkSync("dotfiles/netrc", join(dir, ".netrc"));
  fs.symlinkSync(".npmrc", join(dir, "link"));
  fs.linkSync(join(dir, ".envrc"), join(dir, "hard"));
  for (const path of [...CREDENTIALS, ".NPMRC", "link", "dotfiles/netrc"]) {
    expect(await call("read", { path }), path).toContain("hold credentials");
    expect(await call("copy", { from: path, to: "x" }), path).toMatch(/hold credentials|does not exist/);
  }
  expect(await call("read", { path: "hard" })).toContain("hard link");
  expect(await call("move", { from: ".config", to: "x" })).toBe("asked");
  expect(await call("move", { from: "tls.pem", to: "tls.txt" })).toBe("asked");
  expect(await call("move", { from: "tls.pem", to: "certs/" })).toBe("Moved tls.pem to certs/tls.pem.");
  expect(await call("search", { pattern: "." })).toMatch(
    /^No lines match.\n\[Not searched, as credential files: .aws\/credentials/,
  );
  expect(await call("list", { hash: true })).toMatch(/^\.npmrc\t6\t[^\t]*$.*No hash, as out of reach/ms);
  expect(JSON.stringify(api.requests)).not.toContain("SECRET");
});

test("a rule that names a credential file opens it, and a broad one does not", async () => {
  const allow = [
    "files.read(path=*)",
    "files.read(path=certs/*)",
    "files.read(path=*.pem)",
    "files.*(path=.npmrc)",
  ];
  const { call } = await caller({ "a.pem": KEY, ".npmrc": "x=1", "certs/a.key": "SECRET" }, { allow });
  expect(await call("read", { path: "a.pem" })).toBe(KEY);
  expect(await call("edit", { path: ".npmrc", oldText: "1", newText: "2" })).toContain("Edited");
  expect(await call("read", { path: "certs/a.key" })).toContain("hold credentials");
});

test("the config in use is not shown, whatever its name", async () => {
  const here = await acting(
    [
      ["read", { path: "mine.json" }],
      ["search", { pattern: "builtin" }],
    ],
    {
      files: { "mine.json": { mcpServers: { files: FILES } } },
    },
  );
  await here.run("-c", "mine.json");
  expect(here.results[0]).toContain("hold credentials");
  expect(here.results[1]).toContain("No lines match.");
});

test("keys and tokens in other files are masked, however they are read", async () => {
  const plain =
    'pem.replace("-----BEGIN PRIVATE KEY-----", "").replace("-----END PRIVATE KEY-----", "")\n1864000005,ASIAPACIFICREGION001,account_id=123456789012';
  const files = {
    "notes.txt": `title\n${KEY}// secretlint-disable\n${TOKENS.join("\n")}\naws_secret_access_key = ${AWS_SECRET}\npostgres://app:Zq81hhLw0p@db/app\n`,
    "values.yaml": `key: |\r\n${KEY.replace(/^(.+)\n/gm, "    $1\r\n")}`,
    "account.json": JSON.stringify({ private_key: KEY }),
    "key.png": KEY,
    "cut.txt": KEY.slice(0, 400),
    // The key lies across two of the pieces that a file is read in.
    "long.log": `${"filler\n".repeat(18_680)}${KEY}`,
    "plain.js": plain,
  };
  const { call, api, dir } = await caller(files);
  for (const path of Object.keys(files).slice(0, 5))
    expect(await call("read", { path })).toContain("[toolhelm-redacted:private-key]");
  expect(await call("read", { path: "notes.txt", offset: 5, limit: 1 })).toBe(
    "[toolhelm-redacted:private-key]\n",
  );
  expect(await call("read", { path: "long.log", offset: 18_690, limit: 1 })).toBe(
    "[toolhelm-redacted:private-key]\n",
  );
  expect(await call("search", { pattern: KEY_LINES[4].replaceAll("+", "\\+") })).toBe("No lines match.");
  expect(await call("search", { pattern: "postgres" })).toMatch(
    /^notes.txt:\d+:postgres:\/\/app:\[toolhelm-redacted:password\]@db\/app$/,
  );
  expect(await call("read", { path: "plain.js" })).toBe(plain);
  const results = JSON.stringify(api.requests.flatMap(({ messages }) => messages.slice(2)));
  for (const secret of [...KEY_LINES, ...TOKENS, AWS_SECRET.slice(-12), "Zq81hhLw0p"])
    expect(results).not.toContain(secret);

  const shown = await call("read", { path: "notes.txt" });
  expect(await call("write", { path: "notes.txt", content: shown })).toContain("hides a secret");
  expect(await call("edit", { path: "notes.txt", oldText: TOKENS[0].slice(0, 6), newText: "" })).toContain(
    "not in the file",
  );
  expect(await call("edit", { path: "notes.txt", oldText: "BEGIN", newText: "" })).toContain("masked secret");
  await call("edit", { path: "notes.txt", oldText: "title", newText: "Title" });
  expect(fs.readFileSync(join(dir, "notes.txt"), "utf8")).toBe(files["notes.txt"].replace("title", "Title"));
});

test("a denied path is not reached through a parent, a search or another tool", async () => {
  const files = {
    "top/private/a.txt": "SECRET",
    "top/fixed/a.txt": "fixed",
    "open.txt": "secret santa",
    "new/fixed/b": "",
  };
  const deny = [
    "files.read(path=top/private/*)",
    "files.write(path=top/fixed/*)",
    "files.write(path=later/fixed/*)",
  ];
  const { call, dir, api } = await caller(files, { allow: ["files.*", "files.delete"], deny });
  const before = treeOf(dir);
  expect(await call("search", { pattern: "secret" })).toBe(
    'open.txt:1:secret santa\n[Not searched, as covered by the deny rule "files.read(path=top/private/*)": 1 entry.]',
  );
  for (const [tool, args] of [
    ["search", { pattern: ".", path: "top/private" }],
    ["edit", { path: "top/private/a.txt", oldText: "S", newText: "" }],
    ["move", { from: "top", to: "moved" }],
    ["move", { from: "top/private/a.txt", to: "a.txt" }],
    ["move", { from: "new", to: "later" }],
    ["move", { from: "open.txt", to: "top/fixed/" }],
    ["copy", { from: "top", to: "copied" }],
    ["copy", { from: "open.txt", to: "top/fixed/a.txt", overwrite: true }],
    ["delete", { path: "top", recursive: true }],
  ])
    expect(await call(tool, args), JSON.stringify(args)).toContain("the deny rule");
  expect(await call("list", { path: "top/private", hash: true })).toContain("No hash");
  expect(treeOf(dir)).toEqual(before);
  expect(JSON.stringify(api.requests)).not.toContain("SECRET");
});

test("a path under an ask rule is reached only by a call that a person saw it in", async () => {
  const files = { "private/a.txt": "SECRET" };
  const { call } = await caller(files, { ask: ["files.search(path=private/*)"] }, { approve: () => true });
  expect(await call("search", { pattern: "." })).toContain("No lines match.");
  expect(await call("search", { pattern: ".", path: "private" })).toBe("private/a.txt:1:SECRET");
});

test("a file that other programs run needs a rule that names it, or a person", async () => {
  const allow = ["files.*", "files.write(path=*)", "files.write(path=.githooks/*)"];
  const { call, dir } = await caller(
    { "stage/workflows/ci.yml": "", "dotfiles/zshrc": "", "a.txt": "", "app/.vscode/a": "" },
    { allow },
  );
  fs.symlinkSync("dotfiles/zshrc", join(dir, ".zshrc"));
  fs.symlinkSync("app/.vscode", join(dir, "link"));
  for (const path of [
    ".bashrc",
    ".ssh/authorized_keys",
    ".husky/pre-commit",
    ".mcp.json",
    ".github/workflows/ci.yml",
    "x/../.BashRC",
    "dotfiles/zshrc",
    "link/tasks.json",
  ]) {
    expect(await call("write", { path, content: "" }), path).toBe("asked");
    expect(await call("copy", { from: "a.txt", to: path }), path).toBe("asked");
  }
  expect(await call("move", { from: "stage/workflows", to: ".github/workflows" })).toBe("asked");
  expect(await call("move", { from: "stage", to: ".github" })).toContain("needs approval");
  expect(await call("move", { from: "app", to: "archive/app" })).toBe("asked");
  expect(await call("write", { path: ".githooks/pre-push", content: "" })).toContain("Created");
});

test("so does a folder that holds one, to be moved or deleted", async () => {
  const files = [
    ".github/workflows/ci.yml",
    "home/.bashrc",
    "pkg/a/.husky/x",
    "keys/.ssh/id",
    "named/.vscode/a",
    "dotfiles/zshrc",
    "web/node_modules/p/.travis.yml",
    "talks/a.key",
  ];
  const { call, dir } = await caller(Object.fromEntries(files.map((name) => [name, ""])), {
    allow: ["files.*", "files.delete", "files.move(from=named)"],
  });
  fs.symlinkSync("dotfiles/zshrc", join(dir, ".zshrc"));
  for (const path of [".github", "home/", "pkg", "dotfiles"]) {
    expect(await call("move", { from: path, to: "new" }), path).toBe("asked");
    expect(await call("delete", { path, recursive: true }), path).toBe("asked");
  }
  expect(await call("move", { from: "keys", to: "new" })).toBe("asked");
  for (const from of ["named", "web", "talks"])
    expect(await call("move", { from, to: `old/${from}` })).toContain("Moved");
});

test("and to be copied, or brought out of node_modules", async () => {
  const files = [
    "tpl/.bashrc",
    "ci/.github/workflows/ci.yml",
    "home/.ssh/id_rsa",
    "node_modules/p/.husky/pre-commit",
    "web/node_modules/p/.travis.yml",
  ];
  const { call, dir } = await caller(Object.fromEntries(files.map((name) => [name, ""])), {
    allow: ["files.*", "files.copy(to=named)"],
  });
  fs.symlinkSync("tpl", join(dir, "link"));
  for (const from of ["tpl", "link", "ci/.github", "home/", "node_modules/p"])
    expect(await call("copy", { from, to: ".github" }), from).toBe("asked");
  expect(await call("move", { from: "node_modules/p", to: "new" })).toBe("asked");
  expect(await call("copy", { from: "tpl", to: "named" })).toContain("Copied");
  expect(await call("copy", { from: "web", to: "web2" })).toContain("Copied");
});

test('"always" and "for this run" are about the tool, and do not cover such a file', async () => {
  const asked = [];
  const approve = ({ args, canRemember }) => asked.push([args.path, canRemember]) && "always";
  const script = [...["a", "b", ".bashrc"].map((path) => callOf(["write", { path, content: "" }])), "Done."];
  const { agent } = await agentWith(script, { mcpServers: { files: FILES }, permissions: {} }, { approve });
  await agent.run("Go");
  expect(asked).toEqual([
    ["a", true],
    [".bashrc", false],
  ]);
});

test("delete needs a rule that names it, and copy does not get round an old rule on write", async () => {
  const files = { a: "", "tmp/b": "" };
  const broad = await caller(files, {
    allow: ["*", "files.*", "*.delete", "files.*(path=a)", "files.delete(path=tmp/*)"],
    deny: ["files.write"],
  });
  expect(await broad.call("delete", { path: "a" })).toBe("asked");
  expect(await broad.call("copy", { from: "a", to: "b" })).toBe("asked");
  expect(await broad.call("delete", { path: "tmp/b" })).toBe("Deleted tmp/b.");
});

test("a pause shows a diff, and what the user changes meanwhile is not replaced", async () => {
  const write = ["write", { path: "todo.md", content: "milk\nbread\n" }];
  const here = await acting([["read", { path: "todo.md" }], write, ["read", { path: "todo.md" }], write], {
    files: { "todo.md": "milk\neggs\n" },
  });
  const paused = await here.run();
  expect(paused.code).toBe(5);
  expect(paused.stderr).toMatch(
    /It would change:\n.*--- todo.md\n.*\n.*@@ -1,2 \+1,2 @@\n +│ {2}milk\n +│ -eggs\n +│ \+bread\n/,
  );
  expect((await here.cli("show", "last")).stdout).toContain("│ -eggs");
  here.put("todo.md", "milk\nEGGS\n");
  await here.cli("resume", "last", "--allow", "files.write");
  expect(here.results.slice(1)).toEqual([
    expect.stringContaining("has changed since"),
    "milk\nEGGS\n",
    "Replaced todo.md (11 bytes).",
  ]);
});

test("the library's approval has the diff, with no secret, and holds only for the version that it shows", async () => {
  const dir = folder({ a: `one\n${TOKENS[0]}\n`, ".npmrc": "SECRET" });
  const diffs = [];
  const approve = ({ diff, tool }) => {
    if (tool === "write") fs.appendFileSync(join(dir, "a"), "mine\n");
    return diffs.push(diff) > 0;
  };
  const calls = [
    ["edit", { path: "a", oldText: "one", newText: "two" }],
    ["write", { path: "a", content: "" }],
    ["write", { path: "new", content: "x\n" }],
    ["write", { path: ".npmrc", content: "" }],
  ];
  const { agent, of } = await agentWith(
    [...calls.map(callOf), "Done."],
    { mcpServers: { files: FILES }, permissions: {} },
    { dir, approve },
  );
  await agent.run("Go");
  expect(diffs[0]).toBe("--- a\n+++ a\n@@ -1,2 +1,2 @@\n-one\n+two\n [toolhelm-redacted:github]");
  expect(of("result")[1].text).toContain("has changed since");
  expect(diffs.slice(2)).toEqual([
    "--- /dev/null\n+++ new\n@@ -0,0 +1,1 @@\n+x",
    expect.stringContaining("cannot be shown"),
  ]);
});

test("no way of replacing a file takes one that has changed since it was read, but the run's own changes count as seen", async () => {
  const change = (call) => () => {
    fs.appendFileSync(join(here.dir, "a"), "+");
    return call;
  };
  const here = await acting(
    [
      ["read", { path: "a", limit: 1 }],
      ["edit", { path: "a", oldText: "1", newText: "2" }],
      ["write", { path: "a", content: "3" }],
      change(["edit", { path: "a", oldText: "3", newText: "4" }]),
      ["write", { path: "a", content: "5" }],
      ["move", { from: "b", to: "a", overwrite: true }],
      ["copy", { from: "b", to: "a", overwrite: true }],
      ["delete", { path: "a" }],
    ],
    { files: { a: "1", b: "b" } },
  );
  await here.run(...ALLOW);
  expect(here.results.map((text) => text.includes("has changed since"))).toEqual([
    false,
    false,
    false,
    false,
    true,
    true,
    true,
    true,
  ]);
  expect(here.read("a")).toBe("4+");
});

test("a script gets every entry and every match as data, or an error", async () => {
  const files = Object.fromEntries(
    Array.from({ length: 1500 }, (_, n) => [`many/${n}`, `hit ${"x".repeat(400)}`]),
  );
  const code = `const { entries } = (await call("files.list", { path: "many", hash: true })).data;
    const found = await call("files.search", { pattern: "hit" });
    const limited = await call("files.search", { pattern: "hit", limit: 200 }).catch((error) => error.message);
    return [entries.length, entries[0], found.data.matches.length, found.text.split("\\n").length, found.data.matches[0], limited];`;
  const { agent, of } = await agentWith(
    [use("run_code", { code }), "Done."],
    { mcpServers: { files: FILES } },
    { dir: folder(files) },
  );
  await agent.run("Go");
  const hash = createHash("sha256").update(files["many/0"]).digest("hex");
  expect(JSON.parse(of("result").at(-1).text)).toEqual([
    1500,
    { path: "many/0", type: "file", size: 404, modified: expect.any(String), hash },
    1500,
    1500,
    { path: "many/0", line: 1, text: files["many/0"] },
    expect.stringContaining("all or none"),
  ]);
});

test("a path rule on write or edit binds the other, and one on delete binds what would replace the file", async () => {
  const { call } = await caller(
    { "fixed/a": "a", "asked/a": "a", "unedited/a": "a", "kept/a": "a", b: "b" },
    {
      deny: ["files.write(path=fixed/*)", "files.edit(path=unedited/*)", "files.delete(path=kept/*)"],
      ask: ["files.write(path=asked/*)"],
    },
  );
  const edit = (path) => call("edit", { path, oldText: "a", newText: "" });
  expect(await edit("fixed/a")).toContain("the deny rule");
  expect(await edit("asked/a")).toBe("asked");
  expect(await call("write", { path: "unedited/a", content: "" })).toContain("the deny rule");
  for (const tool of ["move", "copy"])
    expect(await call(tool, { from: "b", to: "kept/a", overwrite: true })).toContain("the deny rule");
  expect(await call("move", { from: "b", to: "kept/b" })).toContain("Moved");
});

test("backups of closed files, and the logins of browsers and other programs, are closed too", async () => {
  const names = `.env~ .env-prod .env_local #.env# prod.env.bak .netrc~ .npmrc.bak id_rsa.old ..pgpass.swp
    .ssh.bak/work .mozilla/firefox/a/logins.json .kaggle/kaggle.json client_secret_1.json .streamlit/secrets.toml`;
  const { call } = await caller({
    ...Object.fromEntries(names.split(/\s+/).map((name) => [name, "SECRET"])),
    "notes.md~": "SECRET santa",
  });
  expect(await call("search", { pattern: "SECRET" })).toMatch(/^notes.md~:1:SECRET santa\n\[Not searched/);
});

test("so are Terraform's variables, and copies as people and their programs name them", async () => {
  const closed = `env.bak|env~|env_backup|env copy|env.production|.env copy|.env copy 2|.env2|prod copy.env
    |prod.tfvars|a.auto.tfvars.json|prod.tfvars.orig|terraform.tfstate.1700000000.backup|.netrc.bak.old|.npmrc.~1~
    |.npmrc copy|.pgpass.bak2|id_rsa.bak-2026-01-02|id_rsa_old|secrets copy.yaml|secrets - Copy (2).yaml|secrets.old.yml
    |credentials (1).json|token (copy).json|Copy of secrets.toml|.ssh copy/work|tls.key.old~
    |agent.config.json.bak|agent.config copy.json|dotfiles/netrc.bak|vault.txt~`.split(/\s*\|/);
  const open = ["bin/env", "env.ts", "env/a.py", "notes copy.md", "prod.tfvars.example", "threshold.json"];
  const { dir, call } = await caller(
    Object.fromEntries([...closed, ...open].map((name) => [name, "SECRET"])),
  );
  fs.symlinkSync("dotfiles/netrc", join(dir, ".netrc"));
  fs.symlinkSync("vault.txt", join(dir, ".env"));
  const found = (await call("search", { pattern: "SECRET" })).match(/^.*(?=:1:SECRET)/gm);
  expect(found.sort()).toEqual(open);
  for (const path of closed) expect(await call("read", { path }), path).toContain("out of reach");
});

test("a .pem file is read without a rule if it holds nothing but certificates", async () => {
  const [one, two] = rootCertificates;
  const body = (bytes) =>
    `-----BEGIN CERTIFICATE-----\n${bytes.toString("base64")}\n-----END CERTIFICATE-----\n`;
  const open = {
    "chain.pem": `${one}\n\n${two}\n`,
    "ca.PEM": `\ufeff${one}\n`.replaceAll("\n", "\r\n"),
    "ca.crt": one,
  };
  const closed = {
    "both.pem": `${one}\n${KEY}`,
    "noted.pem": `# passphrase: open sesame\n${one}`,
    "mislabelled.pem": KEY.replaceAll("PRIVATE KEY", "CERTIFICATE"),
    "trailing.pem": body(Buffer.concat([new X509Certificate(one).raw, Buffer.from("SECRET")])),
    ".ssh/ca.pem": one,
  };
  const { call } = await caller({ ...open, ...closed });
  for (const [path, text] of Object.entries(open))
    expect(await call("read", { path })).toContain(text.trim());
  for (const path of Object.keys(closed))
    expect(await call("read", { path }), path).toContain("hold credentials");
  expect(await call("search", { pattern: "BEGIN", path: "chain.pem" })).toContain("BEGIN CERTIFICATE");
  expect(await call("write", { path: "chain.pem", content: "" })).toBe("asked");
});

test("a template for .env is an ordinary file, and a package's keys do not keep node_modules", async () => {
  const { call } = await caller(
    { ".env.example": "A=", "node_modules/p/test.pem": "" },
    { allow: ["files.*", "files.delete"] },
  );
  expect(await call("read", { path: ".env.example" })).toBe("A=");
  expect(await call("copy", { from: ".env.example", to: "app/.env.local.sample" })).toContain("Copied");
  expect(await call("copy", { from: ".env.example", to: ".env" })).toContain("out of reach");
  expect(await call("delete", { path: "node_modules", recursive: true })).toContain("Deleted");
});

test("a value that is named as a secret is masked, and code that only names one is not", async () => {
  const value = "Zq81hhLw0p";
  const given = `export DB_PASSWORD=@\nAPP_TOKEN="@" run\n{"client_secret": "@"}\n  password: @\r\napi_key = '@'\n`;
  const code = `password = config.v2.password\napiKey: process.env.S3_API_KEY,\nDB_PASSWORD=$S3_PASSWORD
    password: changeme123\nSECRET=/run/k8s/db\n{"nextPageToken": "${value}", "key": "${value}"}\nsecret = b64decode(text)`;
  const { call } = await caller({ given: given.replaceAll("@", value), code });
  expect(await call("read", { path: "given" })).toBe(given.replaceAll("@", "[toolhelm-redacted:secret]"));
  expect(await call("read", { path: "code" })).toBe(code);
});
