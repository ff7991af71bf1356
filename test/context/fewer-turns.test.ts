// What spares the model a turn: whole reads, clear searches, recent tools, and notes in the prompt.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { memoryStore } from "../../src/index.ts";
import { agentWith, resultsIn } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { scriptedHttp } from "../support/servers/index.ts";

const theirs = (body) => body.tools.filter(({ name }) => name.includes("__"));
const names = (body) => theirs(body).map(({ name }) => name);
const described = (description) => ({
  description: `${description} ${"More words. ".repeat(80)}`,
  run: () => "ok",
});
const TOOLS = {
  create_invoice: described("Bill a customer."),
  void_invoice: described("Cancel a bill."),
  list_customers: described("Everyone who has had an invoice."),
  send_mail: described("Write to someone."),
  book_room: described("Reserve a room."),
  rotate_logs: described("Tidy the logs."),
};

test.each([
  [52_000, 1],
  [250_000, 3],
])("a result of %d characters is read whole in %d, as its preview says", async (size, calls) => {
  const whole = Array.from({ length: size / 10 }, (_, n) => `${String(n).padStart(9)}\n`).join("");
  const server = await scriptedHttp({ tools: { dump: () => whole } });
  const parts = [];
  const asked = {};
  const { agent } = await agentWith(
    (body, { turn }) => {
      if (turn === 0) return use("s__dump");
      const [{ text }] = resultsIn(body);
      asked.id ??= /^Stored result (\S+):/.exec(text)[1];
      asked.length ??= Number(/length (\d+)/.exec(text)[1]);
      if (turn > 1) parts.push(text.slice(0, text.lastIndexOf("\n[")));
      if (text.includes("This is the end")) return "Read.";
      return use("read_result", { ...asked, offset: Number(/Next: offset (\d+)/.exec(text)?.[1] ?? 0) });
    },
    { mcpServers: { s: server.entry } },
  );
  expect((await agent.run("go")).outcome).toBe("done");
  expect([parts.length, parts.join("")]).toEqual([calls, whole]);
});

test("once a tool's result has been read at length, its next comes whole, unless the round is wide", async () => {
  const server = await scriptedHttp({ tools: { dump: ({ n }) => `${n} `.repeat(20_000) } });
  const dump = (n) => use("s__dump", { n });
  const first = dump(1);
  const { agent, results } = await agentWith(
    [first, use("read_result", { id: first.id, length: 40_000 }), dump(2), [3, 4, 5].map(dump), "Done."],
    { mcpServers: { s: server.entry } },
  );
  await agent.run("go");
  const previewed = (index) => results(index).map(({ text }) => text.startsWith("Stored result"));
  expect([1, 3, 4].map(previewed)).toEqual([[true], [false], [true, true, true]]);
});

test("a ranged read says which lines it gave, apart from its value", async () => {
  const dir = folder();
  writeFileSync(join(dir, "a.txt"), "1\n2\n3\n4\n5");
  const read = use("files__read", { path: "a.txt", offset: 2, limit: 2 });
  const copy = use("files__write", { path: "b.txt", content: `{{result:${read.id}}}` });
  const { agent, results } = await agentWith(
    [
      [read, use("files__read", { path: "a.txt", offset: 4, limit: 9 })],
      copy,
      use("files__read", { path: "b.txt" }),
      "Done.",
    ],
    { mcpServers: { files: { builtin: "files", args: [dir] } } },
  );
  await agent.run("go");
  expect(results(1).map(({ text }) => text)).toEqual([
    "2\n3\n\n[toolhelm] Lines 2 to 3 of 5.",
    "4\n5\n[toolhelm] Lines 4 to 5 of 5.",
  ]);
  expect(results()[0].text).toBe("2\n3\n");
});

test("only the largest server waits, and a search sends only what is clearly meant", async () => {
  const [big, small] = await Promise.all(
    [TOOLS, { ping: () => "ok" }].map((tools) => scriptedHttp({ tools })),
  );
  const search = (query, limit) => use("search_tools", { query, limit });
  const { agent, api, results } = await agentWith(
    [search("create an invoice"), search("get someone the weather in Paris"), search("invoice", 3), "Done."],
    { mcpServers: { big: big.entry, small: small.entry } },
  );
  await agent.run("go");
  expect(api.requests.map((body) => names(body).sort())).toEqual([
    ["small__ping"],
    ["big__create_invoice", "small__ping"],
    ["big__create_invoice", "small__ping"],
    ["big__create_invoice", "big__list_customers", "big__void_invoice", "small__ping"],
  ]);
  expect(JSON.stringify(api.requests[1].messages.at(-1))).toContain(
    "Near, and not loaded: big__void_invoice",
  );
  expect(results(2)[0].text).toMatch(/^No tool fits.* big__send_mail/);
});

test("a run starts with the tools that its user's recent runs used, and the set changes seldom", async () => {
  const server = await scriptedHttp({ tools: TOOLS });
  const { agent, api } = await agentWith(
    ({ messages }, { turn }) => (turn ? "Done." : use(`s__${messages[0].content[0].text}`)),
    { mcpServers: { s: server.entry } },
    { store: memoryStore() },
  );
  const startsWith = async (tool, user = "ada") => {
    const session = await agent.session({ user });
    await session.send(tool).finally(() => session.close());
    return names(api.requests.at(-1)).join();
  };
  const seen = [];
  for (const tool of ["send_mail", "send_mail", "rotate_logs", "send_mail", ...Array(5).fill("book_room")])
    seen.push(await startsWith(tool));
  const [mail, room] = ["s__send_mail", "s__book_room"];
  expect(seen).toEqual(["", mail, mail, mail, mail, mail, `${room},${mail}`, `${room},${mail}`, room]);
  expect(await startsWith("book_room", "bo")).toBe("");
});

test("an eval neither uses nor adds to what ran before", async () => {
  const server = await scriptedHttp({ tools: TOOLS });
  const api = await standIn(({ messages }, { turn }) =>
    turn ? "Done." : use(`s__${messages[0].content[0].text}`),
  );
  const suite = {
    config: "agent.config.json",
    cases: [{ name: "a", task: "book_room", expect: { answer: { contains: "Done" } } }],
  };
  const { cli } = project(
    { mcpServers: { s: server.entry }, permissions: { allow: ["s.*"] } },
    { api, files: { "suite.json": JSON.stringify(suite) } },
  );
  const seen = [];
  for (const args of [
    ["run", "send_mail"],
    ["eval", "suite.json"],
    ["run", "send_mail"],
  ]) {
    const { code, stderr } = await cli(...args);
    expect(code, stderr).toBe(0);
    seen.push(names(api.requests.at(-1)));
  }
  expect(seen).toEqual([[], [], ["s__send_mail"]]);
});

async function withNotes(notes, permissions = { allow: ["memory.*"] }) {
  const dir = folder();
  writeFileSync(join(dir, "notes.md"), notes.map((note) => `- ${note}\n`).join(""));
  const script = ({ messages }, { turn }) =>
    turn === 0 && messages[0].content[0].text === "recall"
      ? use("memory__recall", { query: "zebra" })
      : "Done.";
  const made = await agentWith(script, {
    mcpServers: { memory: { builtin: "memory", args: [dir] } },
    permissions,
  });
  return { ...made, prompt: () => made.api.requests.at(-1).system.at(-1).text };
}

test("saved notes follow the cached prompt, and a recall that finds nothing gives the latest", async () => {
  const { agent, prompt, results } = await withNotes(["Answer in French.", "x".repeat(5000), "Use metres."]);
  await agent.run("recall");
  expect(prompt()).toMatch(
    /2 of 3 notes.*\n<notes-\w+>\n\w+: Answer in French.\n\w+: Use metres.\n<\/notes-\w+>$/,
  );
  expect(results()[0].text).toMatch(/^No note matches, of 3. The latest are:\n\w+: Use metres./);
});

test.each(["beforeCall", "afterCall"])(
  "notes stay out of the prompt under the agent's own %s",
  async (hook) => {
    const mcpServers = {
      memory: { builtin: "memory", args: [folder({ "notes.md": "- A private fact.\n" })] },
    };
    const { agent, api } = await agentWith(["Done."], { mcpServers }, { [hook]() {} });
    await agent.run("go");
    expect(JSON.stringify(api.requests[0].system)).not.toContain("A private fact");
  },
);

test("10,000 notes leave the prompt small", async () => {
  const { agent, prompt } = await withNotes(Array.from({ length: 10_000 }, (_, n) => `Note ${n}.`));
  await agent.run("go");
  expect(prompt()).toContain("Note 9999.");
  expect(prompt().length).toBeLessThan(2500);
});

test("notes stay out of the prompt for another user, under a hook, and where a recall is not allowed", async () => {
  const { agent, prompt } = await withNotes(["A private fact."]);
  const session = await agent.session({ user: "bo" });
  await session.send("go").finally(() => session.close());
  expect(prompt()).toContain("no notes yet");
  for (const options of [{ afterCall() {} }, { deny: ["memory.recall"] }]) {
    await agent.run("go", options);
    expect(prompt()).not.toContain("Saved in");
  }
  const asking = await withNotes(["A private fact."], {});
  await asking.agent.run("go");
  expect(asking.prompt()).not.toContain("Saved in");
});
