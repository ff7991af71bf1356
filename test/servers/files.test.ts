import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { connect, entry } from "../server/connect.ts";
import { folder } from "../support/folder.ts";

test.each(["v1", "v2"])("tidies a folder for the %s client", async (line) => {
  const dir = folder({ "a.txt": "one\ntwo\n" });
  const { client, text } = await connect([entry("builtin-files")], { cwd: dir, line });
  const { tools } = await client.listTools();
  const names = (readOnly) =>
    tools
      .filter((tool) => Boolean(tool.annotations?.readOnlyHint) === readOnly)
      .map((tool) => tool.name)
      .sort();
  expect(names(true)).toEqual(["list", "read", "search"]);
  expect(names(false)).toEqual(["copy", "delete", "edit", "move", "write"]);

  expect(await text("write", { path: "new/b.md", content: "héllo" })).toBe("Created new/b.md (6 bytes).");
  await text("edit", { path: "a.txt", oldText: "two", newText: "$& three" });
  await text("move", { from: "a.txt", to: "text/a.txt" });
  expect(fs.readFileSync(join(dir, "text/a.txt"), "utf8")).toBe("one\n$& three\n");
  expect(await text("read", { path: "new/b.md" })).toBe("héllo");
  expect(await text("search", { pattern: "THREE" })).toBe("text/a.txt:2:$& three");
  expect(await text("list")).toBe("new/\ntext/");
  expect(await text("list", { glob: "*.md" })).toMatch(/^new\/b.md\t6\t\d{4}-\d\d-\d\dT\d\d:\d\dZ$/);
});

describe("in one root", () => {
  const dir = folder();
  const at = (name) => join(dir, name);
  const put = (name, content) => {
    fs.mkdirSync(join(at(name), ".."), { recursive: true });
    fs.writeFileSync(at(name), content);
  };
  const get = (name) => fs.readFileSync(at(name), "utf8");
  let server: Awaited<ReturnType<typeof connect>>;
  const text = (name, args) => server.text(name, args);
  beforeAll(async () => {
    server = await connect([entry("builtin-files"), dir]);
  });

  test.each([
    ["\ufeffa\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "\ufeffx\r\ny\r\nz\r\nc\r\n"],
    ["a\r\nb\nc\nd\n", "c", "x\ny", "a\r\nb\nx\ny\nd\n"],
    ["a\r\nb\r\n", "\nb", "", "a\r\n"],
    ["a\nb", "a\r\nb", "😀", "😀"],
  ])("edit keeps the line ends and mark of %j", async (before, oldText, newText, after) => {
    put("edit.txt", before);
    await text("edit", { path: "edit.txt", oldText, newText });
    expect(get("edit.txt")).toBe(after);
  });

  test("edit refuses what is unclear or would do damage", async () => {
    const edit = (oldText, more = {}) => text("edit", { path: "edit.txt", oldText, newText: "b", ...more });
    put("edit.txt", "aaa");
    await expect(edit("aa")).rejects.toThrow("more than once");
    await expect(edit("z")).rejects.toThrow("not in the file");
    await expect(edit("aaa", { dryRun: true })).rejects.toThrow("dryRun");
    expect(await edit("a", { all: true })).toBe("Edited edit.txt in 3 places.");
    put("edit.txt", Buffer.from("a café", "latin1"));
    await expect(edit("a ")).rejects.toThrow("not UTF-8");
    expect(fs.readFileSync(at("edit.txt"), "latin1")).toBe("a café");
    const [{ resource }] = (await server.call("read", { path: "edit.txt" })).content;
    expect(Buffer.from(resource.blob, "base64").toString("latin1")).toBe("a café");
  });

  test("edits sent together all land, and the mode stays", async () => {
    put("run/a.sh", "a b c d");
    fs.chmodSync(at("run/a.sh"), 0o751);
    await Promise.all(
      [..."abcd"].map((c) => text("edit", { path: "run/a.sh", oldText: c, newText: c.toUpperCase() })),
    );
    expect(get("run/a.sh")).toBe("A B C D");
    expect(fs.statSync(at("run/a.sh")).mode & 0o777).toBe(0o751);
    expect(fs.readdirSync(at("run"))).toEqual(["a.sh"]);
  });

  test("move overwrites only a file, and only when asked", async () => {
    for (const name of ["a", "A", "b", "d/c"]) put(`m/${name}`, name);
    await expect(text("move", { from: "m/a", to: "m/b" })).rejects.toThrow("already exists");
    await expect(text("move", { from: "m/a", to: "m/d", overwrite: true })).rejects.toThrow("such as m/d/a");
    await expect(text("move", { from: "m/d", to: "m/b", overwrite: true })).rejects.toThrow("cannot replace");
    await expect(text("move", { from: "m/d", to: "m/d/e" })).rejects.toThrow("into itself");
    await expect(text("move", { from: "m/none", to: "m/e" })).rejects.toThrow("m/none does not exist");
    await expect(text("move", { from: "m/b", to: "m/b", overwrite: true })).rejects.toThrow("same path");
    await text("move", { from: "m/d/c", to: "m/b", overwrite: true });
    await text("move", { from: "m/b", to: "m/d/" });
    await text("move", { from: "m/d", to: "m/e/f" });
    expect(get("m/e/f/b")).toBe("d/c");
  });

  test("read gives many MB whole, and any part of a file past the limit", async () => {
    const big = Array.from({ length: 400_000 }, (_, n) => `line ${n + 1} of the café\n`).join("");
    await text("write", { path: "big/a.log", content: big });
    expect((await text("read", { path: "big/a.log" })) === big).toBe(true);
    fs.truncateSync(at("big/a.log"), 2 ** 33);
    await expect(text("read", { path: "big/a.log" })).rejects.toThrow("over the limit of 32 MB");
    await expect(text("edit", { path: "big/a.log", oldText: "a", newText: "" })).rejects.toThrow("32 MB");
    expect(await text("read", { path: "big/a.log", offset: 300_000, limit: 2 })).toBe(
      "line 300000 of the café\nline 300001 of the café\n",
    );
    put("big/short", "a\nb");
    expect(await text("read", { path: "big/short", offset: 2 })).toBe("b");
    await expect(text("read", { path: "big/short", offset: 3 })).rejects.toThrow("ends at line 2");
  });

  test("read gives images and PDFs as such, and no other binary file", async () => {
    for (const name of ["a.PNG", "a.pdf", "a.zip"]) put(name, Uint8Array.of(0, 1, 2));
    const block = async (path) => (await server.call("read", { path })).content[0];
    expect(await block("a.PNG")).toEqual({ type: "image", mimeType: "image/png", data: "AAEC" });
    expect(await block("a.pdf")).toMatchObject({ resource: { mimeType: "application/pdf", blob: "AAEC" } });
    await expect(text("read", { path: "a.zip" })).rejects.toThrow("binary");
  });

  test("search says what it left out", async () => {
    put("s/a.md", "\ufeffHit\r\nmiss\r\nhit\r\n");
    put("s/b/c.txt", `${"x".repeat(5000)}hit${"x".repeat(5000)}`);
    put("s/d.bin", "hit\0");
    put("s/node_modules/e.md", "hit");
    const search = (more) => text("search", { path: "s", pattern: "^hit$", ...more });
    expect(await search({})).toBe(
      "s/a.md:1:Hit\ns/a.md:3:hit\n[Not searched, as binary or unreadable: s/d.bin.]\n[Not searched, as installed packages (give one as path): s/node_modules.]",
    );
    expect(await search({ matchCase: true, glob: "*.{md,txt}" })).toMatch(
      /^s\/a.md:3:hit\n.*node_modules.]$/,
    );
    expect(await search({ limit: 1 })).toMatch(/^s\/a.md:1:Hit\n\[There are more/);
    expect(await search({ pattern: "hit", glob: "b/*" })).toMatch(/^s\/b\/c.txt:1:…x{100}hitx{197}…$/m);
    expect(await search({ path: "s/node_modules" })).toBe("s/node_modules/e.md:1:hit");
    await expect(search({ pattern: "(" })).rejects.toThrow("Invalid regular expression");
  });

  test("list and search mark hidden entries, links and other encodings", async () => {
    put("only/.env", "café");
    expect(await text("list", { path: "only" })).toBe("[Not listed, as hidden: 1 entry.]");
    put("l/latin.txt", Buffer.from("un café", "latin1"));
    fs.symlinkSync("../only", at("l/linked"));
    expect((await text("search", { path: "l", pattern: "CAFÉ", glob: "*.txt" })).split("\n")).toEqual([
      "l/latin.txt:1:un café",
      "[Not searched, as behind a link (give it as path): l/linked.]",
      "[Searched as Latin-1, as not UTF-8, so a match may be missed: l/latin.txt.]",
    ]);
    expect(await text("list", { path: "l", glob: "*.md" })).toMatch(
      /^Nothing matches.\n.*behind a link.*l\/linked/,
    );
  });

  test("search cuts a long line between words", async () => {
    const word = "w".repeat(60);
    put(
      "words/a",
      `${"a ".repeat(200)}${word} ${"b ".repeat(40)}hit ${"c ".repeat(90)}${word} ${"d ".repeat(200)}`,
    );
    expect(await text("search", { path: "words", pattern: "hit" })).toMatch(/:…w{60} .* w{60}…$/);
  });

  test("copy is exact, and says what it leaves out", async () => {
    put("c/from/bin", Uint8Array.of(0, 255));
    put("c/from/.env", "");
    fs.chmodSync(at("c/from/bin"), 0o751);
    fs.symlinkSync("bin", at("c/from/link"));
    expect(await text("copy", { from: "c/from", to: "c/to" })).toBe(
      "Copied c/from to c/to (2 files).\n[Not copied, as hidden: 1 entry.]",
    );
    expect([...fs.readFileSync(at("c/to/bin"))]).toEqual([0, 255]);
    expect(fs.statSync(at("c/to/bin")).mode & 0o777).toBe(0o751);
    expect(fs.readlinkSync(at("c/to/link"))).toBe("bin");
    await expect(text("copy", { from: "c/from/bin", to: "c/to/" })).rejects.toThrow("already exists");
    await expect(text("copy", { from: "c/from", to: "c/from/in" })).rejects.toThrow("into itself");
    expect(fs.readdirSync(at("c"))).toEqual(["from", "to"]);
  });

  test("delete takes a link and not its target, and a folder whole or not at all", async () => {
    for (const name of ["keep/a", "go/a", "go/sub/b", "repo/a", "repo/.git/HEAD", "keys/a.pem"])
      put(`x/${name}`, "");
    fs.symlinkSync("../keep", at("x/go/link"));
    await expect(text("delete", { path: "x/go" })).rejects.toThrow("Set recursive");
    expect(await text("delete", { path: "x/go", recursive: true })).toBe(
      "Deleted x/go and the 3 files in it.",
    );
    await expect(text("delete", { path: "x/repo", recursive: true })).rejects.toThrow("protected");
    await expect(text("delete", { path: "x/keys", recursive: true })).rejects.toThrow("needs approval");
    await expect(text("delete", { path: "x/go" })).rejects.toThrow("x/go does not exist");
    expect(["keep/a", "repo/a", "keys/a.pem"].map((name) => get(`x/${name}`))).toEqual(["", "", ""]);
  });

  test("list comes in pages", async () => {
    for (let n = 1000; n < 2002; n++) put(`many/${n}`, "");
    expect((await text("list", { path: "many" })).split("\n").at(-1)).toContain("offset=1000");
    expect(await text("list", { path: "many", offset: 1000 })).toMatch(/^many\/2000\t.*\nmany\/2001\t.*$/);
    await expect(text("list", { path: "many/1000" })).rejects.toThrow("treats a file as a folder");
  });

  test("a pipe or an endless pattern hangs nothing", async () => {
    put("p/a.txt", `${"a".repeat(60)}!`);
    execFileSync("mkfifo", [at("p/pipe")]);
    await expect(text("read", { path: "p/pipe" })).rejects.toThrow("not a regular file");
    await expect(text("write", { path: "p/pipe", content: "" })).rejects.toThrow("not a regular file");
    await expect(text("search", { path: "p", pattern: "(a+)+$" })).rejects.toThrow("takes too long");
    expect(await text("search", { path: "p", pattern: "z" })).toMatch(/^No lines match.\n.*p\/pipe/);
  });
});

test("a root that is missing stops the start", async () => {
  await expect(connect([entry("builtin-files"), join(folder(), "none")])).rejects.toThrow(
    "none is not a folder",
  );
});
