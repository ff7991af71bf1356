import { randomBytes } from "node:crypto";
import { deflateSync } from "node:zlib";
import fc from "fast-check";
import { imageMeta } from "image-meta";
import sharp from "sharp";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { bridgeResult as bridge, mediaTokens } from "../../src/bridge/result.ts";
import { readImage, readPdf } from "../support/api/media.ts";
import { awkwardText, seeded } from "./schemas.ts";

const of = (...content) => bridge({ content });
const text = (value) => ({ type: "text", text: value });
const image = (bytes, mimeType = "image/png") => ({
  type: "image",
  mimeType,
  data: bytes.toString("base64"),
});
const file = (bytes, mimeType) => ({
  type: "resource",
  resource: { uri: "file:///f", mimeType, blob: bytes.toString("base64") },
});
const picture = (width, height, format = "png") =>
  sharp({ create: { width, height, channels: 3, background: "red" } })
    .toFormat(format)
    .toBuffer();
const sizeOf = (block) => imageMeta(Buffer.from(block.source.data, "base64"));
const pdf = (pages, extra = "") =>
  Buffer.from(`%PDF-1.4\n<</Type /Pages>>${"<</Type /Page>>".repeat(pages)}${extra}\n%%EOF\n`, "latin1");
const png = await picture(4, 4);

test.each([
  [{ content: [text("a"), text(" \n"), text("b")] }, "a\nb"],
  [{ content: [text("")] }, "(no output)"],
  [undefined, "(no output)"],
  [{ content: [], isError: true }, "The tool failed and gave no reason."],
  [{ content: [text("a\ud83d")] }, "a\ufffd"],
  [{ content: "bare" }, "bare"],
  [{ toolResult: 5 }, '{"toolResult":5}'],
  [
    { content: [{ type: "resource_link", uri: "file:///a", name: "a", size: 3 }] },
    "[Link: file:///a | a | 3]",
  ],
  [{ content: [{ type: "resource", resource: { uri: "n:1", text: "hi" } }] }, "[resource n:1]\nhi"],
  [{ content: [file(Buffer.from('\ufeff{"a":1}'), "application/json")] }, '{"a":1}'],
  [{ content: [image(Buffer.from("<svg/>"), "image/svg+xml")] }, "[image image/svg+xml]\n<svg/>"],
  [
    { content: [{ type: "audio", mimeType: "audio/wav", data: "AAAA" }] },
    expect.stringContaining("audio audio/wav, 3 bytes"),
  ],
  [{ content: [{ type: "hologram", depth: 3, annotations: {} }] }, '{"type":"hologram","depth":3}'],
])("%j reads %j", async (raw, expected) => {
  expect(await bridge(raw)).toMatchObject({ text: expected, media: [] });
});

describe("structured content", () => {
  test.each([
    [[], { n: 1 }, '{"n":1}'],
    [[], 0, "0"],
    [["1 found"], { n: 1 }, '1 found\n{"n":1}'],
    [['{ "b": 2, "a": 1 }'], { a: 1, b: 2 }, '{ "b": 2, "a": 1 }'],
    [['Found: {"a":1}'], { a: 1 }, 'Found: {"a":1}'],
    [["hello"], { content: "hello" }, "hello"],
    [["1", "2"], { result: [1, 2] }, "1\n2"],
  ])("beside %j, %j gives %j", async (texts, data, expected) => {
    expect(await bridge({ content: texts.map(text), structuredContent: data })).toMatchObject({
      text: expected,
      data,
    });
  });

  test("never hides an error's text or flag", async () => {
    const result = await bridge({ content: [text("failed")], structuredContent: { n: 1 }, isError: true });
    expect(result).toMatchObject({ text: 'failed\n{"n":1}', isError: true });
  });

  test("is left out if it is too deep to be written again", async () => {
    const deep = JSON.parse("[".repeat(20_000) + "]".repeat(20_000));
    const result = await bridge({ content: [text("ok"), { type: "other", deep }], structuredContent: deep });
    expect(result).toMatchObject({ text: expect.stringMatching(/^ok\n.*too deeply/), isError: false });
    expect([result.data, result.own.dataFlaw]).toEqual([undefined, expect.stringContaining("256 levels")]);
  });

  test("does not repeat an image's base64", async () => {
    const block = image(png);
    const result = await bridge({
      content: [block, block],
      structuredContent: { shot: block.data, width: 4 },
    });
    expect(result.media).toHaveLength(1);
    expect(result.text).toContain('{"shot":"(base64 left out)","width":4}');
    expect(result.data.shot).toBe(block.data);
    expect((await bridge({ content: [block], structuredContent: { content: [block] } })).text).toBe("");
  });
});

describe("images", () => {
  test.each(["png", "jpeg", "gif", "webp"])(
    "a %s goes by its bytes, unless it is cut short",
    async (format) => {
      const bytes = await picture(40, 40, format);
      const source = { type: "base64", media_type: `image/${format}`, data: bytes.toString("base64") };
      expect(await of(image(bytes, "image/bmp"))).toEqual({
        text: "",
        media: [{ type: "image", source }],
        own: { files: [{ type: "image/bmp", bytes }] },
        isError: false,
      });
      expect(await of(image(bytes.subarray(0, -14)))).toMatchObject({
        text: expect.stringContaining("Not shown"),
        media: [],
      });
    },
  );

  test("wrapped base64 in a data: address is put right", async () => {
    const data = `data:image/png;base64,${png.toString("base64url").replace(/.{20}/g, "$&\n")}`;
    expect((await of({ type: "image", data })).media[0].source.data).toBe(png.toString("base64"));
  });

  test.each([
    [1, 8001, 1, 2000],
    [4000, 100, 2000, 50],
  ])("%i by %i is shrunk", async (w, h, width, height) => {
    const result = await of(image(await picture(w, h)));
    expect(sizeOf(result.media[0])).toMatchObject({ width, height });
    expect(result.text).toContain(`from ${w}x${h} to ${width}x${height}`);
  });

  test("a heavy one becomes a JPEG, and a TIFF a PNG", async () => {
    const noise = sharp(randomBytes(1200 * 1200 * 3), { raw: { width: 1200, height: 1200, channels: 3 } });
    const { media } = await of(image(await noise.png().toBuffer()), image(await picture(4, 4, "tiff")));
    expect(media.map((block) => sizeOf(block).type)).toEqual(["jpg", "png"]);
  });

  test("without sharp, a large one is described, with what to install", async () => {
    const tall = image(await picture(1, 2001));
    vi.doMock("sharp", () => Promise.reject(new Error("not installed")));
    onTestFinished(() => vi.doUnmock("sharp"));
    expect(await of(tall)).toMatchObject({
      text: expect.stringMatching(/1x2001.*npm install sharp/),
      media: [],
    });
  });

  test("twenty at most are sent, and none with an error", async () => {
    const many = await Promise.all(
      Array.from({ length: 21 }, async (_, n) => image(await picture(n + 1, 1))),
    );
    const result = await of(...many);
    expect(result.media).toHaveLength(20);
    expect(result.text).toContain("may hold 20");
    expect(await bridge({ content: many, isError: true })).toMatchObject({ media: [], isError: true });
  });
});

describe("PDFs", () => {
  test("pages are counted, in compressed objects too", async () => {
    const packed = `<</Type/ObjStm>>stream\r\n${deflateSync("<</Type/Page>>".repeat(2)).toString("latin1")}\nendstream`;
    const { media } = await of(
      file(pdf(1), "application/octet-stream"),
      file(pdf(1, packed), "application/pdf"),
    );
    expect(media.map(mediaTokens)).toEqual([5000, 15_000]);
  });

  test.each([
    ["101 pages", pdf(101)],
    ["encrypted", pdf(1, "/Encrypt 9 0 R")],
    ["cut short", pdf(1).subarray(0, -6)],
    ["12 MB", pdf(1, " ".repeat(12e6))],
  ])("one is described if: %s", async (reason, bytes) => {
    const result = await bridge({ content: [file(bytes, "application/pdf")] });
    expect(result).toMatchObject({ text: expect.stringContaining(reason), media: [] });
  });
});

test("whatever a server returns, the API accepts what is sent", async () => {
  const files = [png, pdf(2), ...(await Promise.all(["jpeg", "gif", "webp"].map((it) => picture(3, 3, it))))];
  const bytes = fc
    .tuple(fc.constantFrom(...files), fc.nat(400))
    .map(([it, end]) => it.subarray(0, end).toString("base64"));
  const junk = fc.oneof(awkwardText, fc.jsonValue({ maxDepth: 2 }));
  const some = (fields) => fc.record(fields, { requiredKeys: [] });
  const mimeType = fc.oneof(fc.constantFrom("image/png", "text/plain", "application/pdf"), junk);
  const block = some({
    type: fc.oneof(fc.constantFrom("text", "image", "audio", "resource", "resource_link"), junk),
    text: junk,
    data: fc.oneof(bytes, junk),
    mimeType,
    resource: fc.oneof(some({ uri: junk, text: junk, blob: bytes, mimeType }), junk),
  });
  const raw = some({
    content: fc.oneof(fc.array(fc.oneof(block, junk)), junk),
    structuredContent: junk,
    isError: fc.boolean(),
  });
  await fc.assert(
    fc.asyncProperty(fc.oneof(raw, junk), async (given) => {
      const { text, media, isError } = await bridge(given);
      expect(text.isWellFormed()).toBe(true);
      expect(text.trim() !== "" || (text === "" && media.length > 0)).toBe(true);
      for (const item of media) {
        expect(isError).toBe(false);
        const { tokens } = (item.type === "image" ? readImage : readPdf)(item, "result");
        expect(mediaTokens(item)).toBeGreaterThanOrEqual(tokens);
      }
    }),
    seeded(500),
  );
});
