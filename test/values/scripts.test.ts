// What a script reads, computes and sends is right, or it throws.
import { describe, expect, test, vi } from "vitest";
import { stringifyExact } from "../../src/core/json.ts";
import { runCode } from "../../src/host-tools/code/run.ts";
import { LONG } from "./support.ts";

const DECIMAL = "0.12345678901234567890123";
const text = `{"id":${LONG},"rate":${DECIMAL}}`;
const run = (code) =>
  runCode(code, {
    call: async (_, args) => ({ text: stringifyExact(args) }),
    readResult: async () => ({ text }),
  }).then(({ script, ...shown }) => shown);

describe.concurrent("a script", () => {
  test.each([
    [
      `const { data } = await readResult("r"); return [typeof data.id, data.id === ${LONG}n, data.id + 1n]`,
      '["bigint",true,1234567890123456790]',
    ],
    ['return JSON.stringify(JSON.parse((await readResult("r")).text))', text],
    [`return JSON.parse('[${LONG}]', (key, value) => key ? String(value) : value)`, `["${LONG}"]`],
    [
      'return JSON.stringify({ a: 1n, b: 2 }, (key, value) => typeof value === "bigint" ? `${value}` : value)',
      '{"a":"1","b":2}',
    ],
    [
      `// ${LONG}\nreturn (await call("s.t", { id: "${LONG}", tags: new Set([1]), none: undefined })).text`,
      `{"id":"${LONG}","tags":[1]}`,
    ],
    [`return (await call("s.t", { id: ${LONG}n + 11n })).text`, '{"id":1234567890123456800}'],
    [
      `const { id } = (await readResult("r")).data; return (await call("s.t", { url: \`/a/\${id + 11n}\` })).text`,
      '{"url":"/a/1234567890123456800"}',
    ],
    [
      `let id = BigInt("${LONG}") - 20n\nid--\n[0].map(String)\nreturn (await call("s.t", { id: "" + id })).text`,
      '{"id":"1234567890123456768"}',
    ],
    [
      `let id = ${LONG}n; id += 11n; return (await call("s.t", { id: BigInt(String(id)) * 1n })).text`,
      '{"id":1234567890123456800}',
    ],
    [`return (await call("s.t", { a: ["${LONG}", "1234567890123456800"] })).data.a.length`, "2"],
    ["return [0 / 0, -1 / 0, -0]", '["NaN","-Infinity",-0]'],
  ])("keeps values: %s", async (code, expected) => {
    expect(await run(code)).toMatchObject({ text: expected, isError: false });
  });

  test("that returns an id which it has rounded is told so", async () => {
    const { notes } = await run('return Number((await readResult("r")).data.id)');
    expect(notes).toContainEqual(expect.stringContaining(`${LONG} rounded`));
  });

  test("computes with a long decimal, and the model is told that it was rounded", async () => {
    expect(await run('return (await readResult("r")).data.rate.toFixed(2)')).toEqual({
      text: "0.12",
      isError: false,
      notes: [expect.stringContaining(DECIMAL)],
    });
  });

  test.each([
    [`const s = "${LONG}0";\nawait call("s.t", { id: ${LONG} })`, `${LONG} at line 2.*BigInt ${LONG}n`],
    [`await call("s.t", { rate: ${DECIMAL} })`, `${DECIMAL} at line 1`],
    [
      `await call("s.t", { id: Number("${LONG}") })`,
      '"id" is 1234567890123456800, which may have been rounded',
    ],
    ['await call("s.t", { to: (await readResult("r")).data.rate })', `rounded from ${DECIMAL}`],
    [`await call("s.t", { id: String(+"${LONG}") })`, `1234567890123456800, which is ${LONG} rounded`],
    ['await call("s.t", { url: "/a/" + Number((await readResult("r")).data.id) })', `${LONG} rounded`],
    [`await call("s.t", { id: BigInt(parseInt("${LONG}")) })`, `${LONG} rounded`],
    [`const n = 1n + 1n; await call("s.t", { id: String(+"${LONG}") })`, `${LONG} rounded`],
    [`/* + 1n */ await call("s.t", { id: \`\${Math.max("${LONG}")}\` })`, `${LONG} rounded`],
    [`${LONG}n + 11n; await call("s.t", { id: "" + Number(${LONG}n) })`, `${LONG} rounded`],
    [`${LONG}n + 11n; await call("s.t", { ids: ["${LONG}"].map(Number).join() })`, `${LONG} rounded`],
    [`await call("s.t", { id: BigInt(Number(${LONG}n)) + 1n })`, `made after .*${LONG} rounded`],
    ["const a = 1n + 1n\nnull.b", "TypeError.*\n.*at line 2: null.b"],
    ['await call("s.t", { sum: 0 / 0 })', '"sum" is NaN'],
    ['await call("s.t", { ids: [1, undefined] })', "item 1 is undefined"],
    ['await call("s.t", { day: new Date("soon") })', "an invalid Date"],
    ['await call("s.t", { row: readResult("r") })', "type Promise"],
    ['new Date(0).toLocaleDateString("en", { timeZone: "Mars/Olympus" })', "RangeError.*time zone"],
    ['new Intl.Segmenter("en")', "TypeError"],
  ])("throws: %s", async (code, reason) => {
    expect(await run(code)).toMatchObject({ text: expect.stringMatching(reason), isError: true });
  });

  test("has time zones and locales as Node has them", async () => {
    const code = `const late = new Date("2026-03-01T02:30:00Z"), zone = { timeZone: "America/Los_Angeles" };
      return [
        late.toLocaleDateString("en-CA", zone), late.toLocaleTimeString("de", zone), late.toLocaleString("ja", zone),
        new Intl.DateTimeFormat("en", { ...zone, weekday: "long" }).formatToParts(late),
        [late].toLocaleString("en", zone), Intl.DateTimeFormat("en", zone).resolvedOptions().timeZone,
        (1234567.891).toLocaleString("de", { style: "currency", currency: "EUR" }), ${LONG}n.toLocaleString("en"),
        ["a10", "B1", "a9", "ä1"].sort((a, b) => a.localeCompare(b, "de", { numeric: true })),
        ["z", "ä"].sort(new Intl.Collator("sv").compare), "i".toLocaleUpperCase("tr"),
      ];`;
    const seen = JSON.parse((await run(code)).text);
    expect(seen).toEqual(new Function(code)());
    expect(seen[0]).toBe("2026-02-28");
  });
});

test("a script's local time is the host's", async () => {
  vi.stubEnv("TZ", "Asia/Tokyo");
  const running = run(
    'const day = new Date("2026-03-01T20:00:00Z"); return [day.getDate(), day.toLocaleDateString("en-CA")]',
  );
  vi.unstubAllEnvs();
  expect((await running).text).toBe('[2,"2026-03-02"]');
});
