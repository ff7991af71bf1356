// No part of a result passes for all of it, and the model is told of whatever it is not shown.
import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import sharp from "sharp";
import { expect, test } from "vitest";
import { preview, readStored } from "../../src/host-tools/results/read.ts";
import { sizesOf } from "../../src/host-tools/sizes.ts";
import { agentWith, resultsIn } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scriptedHttp } from "../support/servers/index.ts";
import { mirror } from "./support.ts";

const text = (value) => ({ type: "text", text: value });
const image = (bytes) => ({ type: "image", mimeType: "image/png", data: bytes.toString("base64") });
const noise = (side) =>
  sharp(randomBytes(side * side * 3), { raw: { width: side, height: side, channels: 3 } })
    .png()
    .toBuffer();
const imagesIn = (body) => JSON.stringify(body.messages).split('"type":"image"').length - 1;

test("a handle that cannot stand for one whole value is refused, and nothing is written", async () => {
  const resource = (uri) => ({ type: "resource", resource: { uri, text: uri } });
  const given = [
    { content: [text("plain")] },
    { content: [text("A chart:"), image(await noise(4))] },
    { content: [text("2 rows")], structuredContent: { rows: [1, 2] } },
    { content: [resource("n:1"), resource("n:2")] },
    { content: [{ type: "resource_link", uri: "file:///a", name: "a" }] },
  ];
  const server = await mirror(
    "stdio",
    given.map((it) => JSON.stringify(it)),
  );
  const calls = given.map((_, n) => use("s__give", { n }));
  calls.push(use("run_code", { code: 'console.log("checking"); return "body"' }));
  const page = use("read_result", { id: calls[0].id });
  const [plain, chart, rows, files, link, logged, part] = [...calls, page].map(
    ({ id }) => `{{result:${id}}}`,
  );
  const cases = [
    [`Title\n${plain}`, "not inside other text"],
    [`${plain}\n`, "not inside other text"],
    [{ [plain]: 1 }, "not inside other text"],
    ["See {{result:toolu_mistyped}}.", "not inside other text"],
    [chart, "a file (image/png"],
    [rows, "structured content beside its text"],
    [files, "2 text files"],
    [link, "a link"],
    [logged, "logged lines"],
    [part, "only a part"],
    [`{{result:${calls[0].id}.rows[0]}}`, "asks for a part"],
  ];
  const code = `await call("s.take", { n: 0, v: "{{result:ID}} is the form" });
    const { text, data } = await readResult("${calls[2].id}");
    return [text, data];`;
  const script = [
    calls,
    page,
    [...cases.map(([v]) => use("s__take", { v })), use("run_code", { code })],
    "Done.",
  ];
  const { agent, results } = await agentWith(script, { mcpServers: { s: server.entry } });
  await agent.run("go");
  expect(results().map((it) => it.text)).toEqual([
    ...cases.map(([, words]) => expect.stringContaining(words)),
    '["2 rows",{"rows":[1,2]}]',
  ]);
  expect([...server.taken()]).toEqual([[0, "s{{result:ID}} is the form"]]);
});

test("a file that the built-in server reads is copied exactly or not at all, and a script tells images apart", async () => {
  const [marked, latin, png] = ["\ufeffid,name\r\n1,é\r\n", Buffer.from("café\n", "latin1"), await noise(4)];
  const files = {
    "marked.csv": marked,
    "latin.txt": latin,
    "a.png": png,
    "b.png": png,
    "c.png": await noise(4),
  };
  const reads = ["marked.csv", "latin.txt", "a.png"].map((path) => use("files__read", { path }));
  const writes = reads.map(({ id }, n) =>
    use("files__write", { path: `copy${n}`, content: `{{result:${id}}}` }),
  );
  const code = `const read = (path) => call("files.read", { path });
    const images = await Promise.all(["a.png", "b.png", "c.png"].map(read));
    await call("files.write", { path: "scripted", content: (await read("marked.csv")).text });
    console.log(new Set(images.map(({ media }) => media[0].sha256)).size);
    return images[0].text;`;
  const api = await standIn([reads, [...writes, use("run_code", { code })], "Done."]);
  const { cli, dir, read } = project({ mcpServers: { files: { builtin: "files" } } }, { api, files });
  await cli("run", "go", "--allow", "files.*");
  expect(resultsIn(api.requests[1])[1].text).toMatch(/not UTF-8 but Latin-1.*\ncaf\ufffd/);
  expect(resultsIn(api.requests[2]).map((it) => it.text)).toEqual([
    expect.stringContaining("Created"),
    expect.stringContaining("a file (text/plain, 5 bytes) whose bytes are not UTF-8"),
    expect.stringContaining("a file (image/png"),
    expect.stringMatching(/^2\nError: This result has no text.*image\/png.*byte-order mark/s),
  ]);
  expect([read("copy0"), read("scripted")]).toEqual([marked, marked]);
  expect(readdirSync(dir).filter((name) => name.startsWith("copy"))).toEqual(["copy0"]);
});

test("wherever a search, a page or a preview cuts a number, the cut is marked", () => {
  const sizes = sizesOf({ context: {} }, { windowTokens: 200_000 });
  for (let pad = 0; pad < 20; pad++) {
    const side = `${'"amount":123456789,'.repeat(600)}`;
    const line = `{${" ".repeat(pad)}${side}${" ".repeat(pad)}"needle":0,${" ".repeat(pad)}${side}${" ".repeat(pad)}"end":0}`;
    const shown = [
      readStored(line, { pattern: "needle" }, sizes.pageBytes),
      readStored(line, { pattern: "needle.*" }, 300),
      readStored(line, { offset: 30 + pad * 2 }, sizes.pageBytes),
      preview("id", line, sizes).split("Start:")[1],
    ];
    for (const part of shown) {
      expect(part).toContain("…[cut]");
      expect(part).not.toMatch(/"amount":\d{1,8}(?![\d…])|(^|\n|: )\d+,"amount"/);
    }
  }
});

test("of sixteen large images in one round, the model sees those that fit, and is told of each other one", async () => {
  const big = image(await noise(820));
  const server = await scriptedHttp({ tools: { shot: () => ({ content: [big] }) } });
  const shots = (count) => Array.from({ length: count }, (_, n) => use("s__shot", { n }));
  const script = [shots(16), shots(3), "A summary.", "Done."];
  const { agent, api, results } = await agentWith(script, { mcpServers: { s: server.entry } });
  expect((await agent.run("go")).answer).toBe("Done.");
  const told = results(1).filter((it) => /image is left out, and you have not seen it/.test(it.text));
  expect([imagesIn(api.requests[1]), told.length]).toEqual([8, 8]);
  // The next three bring on a summary, and come through it.
  expect([api.requests.at(-1).messages.length, imagesIn(api.requests.at(-1))]).toEqual([1, 3]);
});

test("a summary names the results whose images it has no room for", async () => {
  const wide = image(
    await sharp({ create: { width: 2000, height: 2000, channels: 3, background: "red" } })
      .png()
      .toBuffer(),
  );
  const server = await scriptedHttp({ tools: { shot: () => ({ content: [wide] }) } });
  const calls = Array.from({ length: 30 }, (_, n) => use("s__shot", { n }));
  const script = (body, { index }) =>
    index === 0 ? calls : /grew too long/.test(JSON.stringify(body.messages[0])) ? "Done." : "A summary.";
  const { agent, api } = await agentWith(script, {
    mcpServers: { s: server.entry },
    model: "claude-haiku-4-5",
  });
  expect((await agent.run("go")).answer).toBe("Done.");
  const last = api.requests.at(-1);
  const named = /have not seen them: (.*?)\. Ask/.exec(JSON.stringify(last.messages))[1].split(", ");
  expect(imagesIn(last)).toBeGreaterThan(0);
  expect(named).toEqual(calls.slice(imagesIn(last)).map(({ id }) => id));
});

test("a gateway that refuses an image's size does not end the run, and the model is told", async () => {
  const small = image(await noise(40));
  const server = await scriptedHttp({ tools: { shot: () => ({ content: [small] }) } });
  const call = use("s__shot");
  const script = (body, { index }) =>
    index === 0 ? call : imagesIn(body) > 0 ? { status: 413, message: "Request too large" } : "Done.";
  const { agent, api } = await agentWith(script, { mcpServers: { s: server.entry } });
  expect((await agent.run("go")).answer).toBe("Done.");
  expect(JSON.stringify(api.requests.at(-1).messages)).toContain(`have not seen them: ${call.id}`);
});

test("`call` fails where stdout cannot have the result whole, and never writes a secret", async () => {
  const secret = "sk-live-9f8e7d6c5b4a39281706";
  const file = (bytes) => ({
    type: "resource",
    resource: { uri: "n:1", mimeType: "text/plain", blob: bytes.toString("base64") },
  });
  const given = [
    [file(Buffer.from(`é ${secret}`, "latin1"))],
    [image(await noise(2)), image(await noise(3))],
  ];
  const server = await mirror(
    "stdio",
    given.map((content) => JSON.stringify({ content })),
  );
  const { cli } = project({ mcpServers: { s: { ...server.entry, env: { API_TOKEN: secret } } } });
  expect(await cli("call", "s.give", "n=0")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("a secret"),
  });
  expect((await cli("call", "s.give", "n=0", "--json")).json.files).toBeUndefined();
  expect(await cli("call", "s.give", "n=1")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("2 files"),
  });
  expect((await cli("call", "s.give", "n=1", "--json")).json.files.map(({ base64 }) => base64)).toEqual(
    given[1].map(({ data }) => data),
  );
});

test.each([
  ["Latin-1", Buffer.from("café", "latin1")],
  ["UTF-16", Buffer.from("\ufeffcafé", "utf16le")],
])("%s that is piped in is refused by name", async (name, input) => {
  const api = await standIn([]);
  const { code, stderr } = await project({}, { api }).start(["run", "Read this"], { input }).done;
  expect([code, stderr]).toEqual([2, expect.stringMatching(`looks like ${name}.*iconv`)]);
  expect(api.requests).toEqual([]);
});
