import { appendFileSync, lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { parse, render, tidy } from "../../servers/memory/format.ts";
import { connect, entry } from "../server/connect.ts";
import { folder } from "../support/folder.ts";

const start = (dir, options = {}) => connect([entry("builtin-memory"), dir], options);
const idIn = (text) => /[\da-f]{12}/.exec(text)[0];
const textsIn = (dir) => parse(readFileSync(join(dir, "notes.md"), "utf8")).map(({ text }) => text);

test("a fact saved in one run is there in the next, for that project only", async () => {
  const [home, project] = [folder(), folder()];
  const run = (TOOLHELM_PROJECT, line) =>
    connect([entry("builtin-memory")], { env: { TOOLHELM_HOME: home, TOOLHELM_PROJECT }, line });
  const first = await run(project, "v1");
  const id = idIn(await first.text("remember", { text: "Deploys go out on Tuesdays." }));
  expect(await first.text("remember", { text: " Deploys go out on Tuesdays.\n" })).toBe(
    `Already saved as ${id}.`,
  );
  await first.client.close();

  const [second, other] = await Promise.all([run(project, "v2"), run(folder(), "v2")]);
  expect(await second.text("recall", { query: "when do we deploy?" })).toMatch(/^\w+ \([\d-]+\): Deploys go/);
  expect(await other.text("recall", { query: "deploy" })).toBe("No note matches, of 0.");
  const [, file] = /1 of 1 notes, kept in (.*)\]/.exec(await second.text("recall"));
  expect(file.startsWith(home)).toBe(true);
  expect(statSync(dirname(file)).mode & 0o777).toBe(0o700);

  const newId = idIn(await second.text("update", { id, text: "Deploys go out on Fridays." }));
  await expect(second.text("update", { id, text: "stale" })).rejects.toThrow("may have changed since");
  expect(textsIn(dirname(file))).toEqual(["Deploys go out on Fridays."]);
  await second.text("forget", { id: newId });
  expect(readFileSync(file, "utf8")).toBe("# Memory\n\n");
});

describe("with a file edited by hand", () => {
  const dir = folder({ "real.md": "" });
  const file = join(dir, "notes.md");
  symlinkSync("real.md", file);
  let server: Awaited<ReturnType<typeof connect>>;
  beforeAll(async () => {
    server = await start(dir);
  });

  test.each([
    ["database backups", "The database is backed up by nightly backups"],
    ["policy", "Retention policies differ"],
    ["what is the postgres port", "PostgreSQL listens on 5433"],
    ["ZOE", "Zoë likes tea"],
    ["москва", "Офис: Москва"],
    ["東京", "事務所は東京にあるAcmeです"],
    ["acme", "事務所は東京にあるAcmeです"],
    ["🚀", "Launch 🚀"],
    ["cat", undefined],
    ["\u0301\0", undefined],
    ["what is the 543", undefined],
  ])("recall of %s puts the right note first", async (query, best) => {
    writeFileSync(
      file,
      `- The database is backed up by nightly backups\n- Retention policies differ\n- PostgreSQL listens on 5433
- Zoë likes tea\n- Офис: Москва\n- 事務所は東京にあるAcmeです\n- Launch 🚀\n- The database is in another location\n`,
    );
    expect(/^\w{12}: (.*)/.exec(await server.text("recall", { query }))?.[1]).toBe(best);
  });

  test("changes leave the rest of the file as the person wrote it", async () => {
    writeFileSync(
      file,
      "\ufeff# Mine\r\n\r\n<!-- keep -->\r\n* one\r\n\tmore\r\n\r\n2. two\r\n* one\r\n  more",
    );
    appendFileSync(file, "\r\nbare three");
    await server.text("remember", { text: "four\n# five" });
    await server.text("update", { id: idIn(await server.text("recall", { query: "two" })), text: "2" });
    await server.text("forget", { id: idIn(await server.text("recall", { query: "more" })) });
    expect(readFileSync(file, "utf8").replace(/ <!-- saved .*? -->/g, "")).toBe(
      "\ufeff# Mine\r\n\r\n<!-- keep -->\r\n\r\n- 2\r\nbare three\r\n- four\r\n  # five\r\n",
    );
    expect(lstatSync(file).isSymbolicLink()).toBe(true);
  });

  test.each(["latin1", "utf16le"] as const)(
    "a file saved as %s is named and left alone",
    async (encoding) => {
      writeFileSync(file, "- café\n", encoding);
      await expect(server.text("remember", { text: "x" })).rejects.toThrow(`${file} is not UTF-8`);
      expect(readFileSync(file, encoding)).toBe("- café\n");
    },
  );
});

test("no-break spaces and an indented list read as a plain one", () => {
  const plain = "- a <!-- saved 2027-01-02 -->\n  b\n- c\n";
  for (const source of [plain.replaceAll(" ", "\xa0"), plain.replace(/^/gm, "    ")]) {
    expect(parse(source)).toMatchObject([{ text: "a\nb", saved: "2027-01-02" }, { text: "c" }]);
  }
});

test("any text reads back as it was saved", () => {
  const piece = fc.constantFrom(
    ..."a|- |# |1. |\n|\r| |\t|\u2028|---|<!--|-->|<!-- saved 2020-01-01 -->|\ud83d".split("|"),
  );
  const note = fc
    .array(piece)
    .map((pieces) => tidy(pieces.join("")))
    .filter(Boolean);
  const property = fc.property(fc.array(note), fc.constantFrom("\n", "\r\n"), (texts, eol) => {
    expect(parse(texts.map((text) => render(text, eol)).join("")).map(({ text }) => text)).toEqual(texts);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("runs at once, one of them killed as it writes, lose nothing that was confirmed", async () => {
  const old = Array.from({ length: 2000 }, (_, n) => `old ${n}`);
  const dir = folder({ "notes.md": old.join("\n") });
  const servers = await Promise.all([start(dir), start(dir), start(dir)]);
  const confirmed = [];
  const saves = servers.flatMap(({ text, pid }, run) =>
    Array.from({ length: 12 }, async (_, n) => {
      await text("remember", { text: `run ${run} note ${n}` });
      confirmed.push(`run ${run} note ${n}`);
      if (run === 0 && n === 0) process.kill(pid, "SIGKILL");
    }),
  );
  await Promise.allSettled(saves);
  expect(confirmed.length).toBeGreaterThan(24);
  const kept = new Set(textsIn(dir));
  expect([...old, ...confirmed].filter((text) => !kept.has(text))).toEqual([]);
});

test("a token in a note is masked, as it is in a file", async () => {
  const memory = await start(
    folder({ "notes.md": `- Deploy with ${["ghp", "a1B2".repeat(9)].join("_")}\n` }),
  );
  for (const args of [{}, { query: "deploy" }])
    expect(await memory.text("recall", args)).toContain("Deploy with [toolhelm-redacted:github]");
});
