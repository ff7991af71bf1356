import { expect, test } from "vitest";
import { agentWith } from "../support/agent.ts";
import { use } from "../support/api/vitest.ts";
import { scripted, scriptedHttp } from "../support/servers/index.ts";

test("every failure of a call becomes an error result that says what to do", async () => {
  const server = scripted({
    tools: {
      fail: () => ({ isError: true, content: [{ type: "text", text: "no such row" }] }),
      reject: (_, { fail }) => fail(-32602, "bad id"),
      typed: { inputSchema: { type: "object", properties: { n: { type: "number" } } }, run: () => "ran" },
      hang: (_, { never }) => never,
      die: () => process.exit(7),
      fine: () => "alive",
    },
  });
  const names = ["fail", "reject", "typd", "typed", "hang", "die", "fine"];
  const { agent, results } = await agentWith([names.map((name) => use(`s__${name}`, { n: "x" })), "done"], {
    mcpServers: { s: { ...server.entry, timeoutSeconds: 1, stateless: true } },
  });
  expect((await agent.run("go")).outcome).toBe("incomplete");
  const expected = [
    /no such row.*another way/s,
    /bad id.*another way/s,
    /Unknown tool.*"s__typed"/,
    /Correct the arg/,
    /outcome unknown.*Check/s,
    /outcome unknown.*Check/s,
    /alive/,
  ];
  expect(results()).toMatchObject(
    expected.map((pattern, i) => ({ text: expect.stringMatching(pattern), isError: i < 6 })),
  );
  expect(server.calls().map(({ name }) => name)).not.toContain("typed");
});

test("calls to different servers run side by side", async () => {
  let meet = () => {};
  const met = new Promise((resolve) => {
    meet = resolve;
  });
  const a = await scriptedHttp({ tools: { wait: () => met.then(() => "a") } });
  const b = await scriptedHttp({ tools: { wake: () => meet() ?? "b" } });
  const { agent, results } = await agentWith([[use("a__wait", {}), use("b__wake", {})], "done"], {
    mcpServers: { a: a.entry, b: b.entry },
  });
  await agent.run("go");
  expect(results().map(({ text }) => text)).toEqual(["a", "b"]);
});

test("odd names and keys are aliased for the model, and the server gets its own", async () => {
  const inputSchema = { type: "object", properties: { $filter: { type: "string" } }, required: ["$filter"] };
  const tools = {
    "make note": { inputSchema, run: (args) => JSON.stringify(args) },
    make_note: () => "other",
    broken: { inputSchema: 5, run: () => "" },
  };
  const server = await scriptedHttp({ tools });
  const { agent, results } = await agentWith(
    ({ tools }, { turn }) =>
      turn
        ? "done"
        : tools
            .filter(({ name }) => name.includes("make"))
            .map((tool) =>
              use(
                tool.name,
                Object.fromEntries(Object.keys(tool.input_schema.properties ?? {}).map((key) => [key, "x"])),
              ),
            ),
    { mcpServers: { "my server": server.entry }, permissions: { allow: ["*"] } },
  );
  await agent.run("go");
  expect(
    results()
      .map(({ text }) => text)
      .sort(),
  ).toEqual(["other", '{"$filter":"x"}']);
});

test("a tool that appears is announced in a result, and appended as deferred by a search", async () => {
  const server = scripted({
    instructions: "Unlock first.",
    tools: {
      unlock: (_, { tools, notify }) => {
        tools.push({ name: "secret", run: () => "opened" });
        notify("notifications/tools/list_changed");
        return "unlocked";
      },
    },
  });
  const script = [
    use("s__unlock", {}),
    use("search_tools", { query: "s__secret" }),
    use("s__secret", {}),
    "done",
  ];
  const { agent, api, results } = await agentWith(script, { mcpServers: { s: server.entry } });
  await agent.run("go");
  const [first, second, third] = api.requests;
  expect(first.system[0].text).toContain("Unlock first.");
  expect(second.tools).toEqual(first.tools);
  expect(third.tools).toEqual([
    ...first.tools,
    expect.objectContaining({ name: "s__secret", defer_loading: true }),
  ]);
  expect(results(1)[0].text).toMatch(/unlocked.*New tools.*s__secret/s);
  expect(results(2)[0].content).toEqual([{ type: "tool_reference", tool_name: "s__secret" }]);
  expect(results(3)[0].text).toBe("opened");
});

test("a tool that goes stays in the prompt, and calling it is an error", async () => {
  const server = scripted({
    tools: {
      once: (_, { tools, notify }) => {
        tools.pop();
        notify("notifications/tools/list_changed");
        return "gone";
      },
    },
  });
  const { agent, api, results } = await agentWith([use("s__once", {}), use("s__once", {}), "done"], {
    mcpServers: { s: server.entry },
  });
  await agent.run("go");
  expect(api.requests[2].tools).toEqual(api.requests[0].tools);
  expect(results(1)[0].text).toContain("No longer available: s__once");
  expect(results(2)).toMatchObject([{ isError: true, text: expect.stringContaining("no longer offers") }]);
});

test("a server that does not start is reported to the user and the model, and the run goes on", async () => {
  const good = await scriptedHttp({ tools: { ok: () => "ok" } });
  const bad = { command: process.execPath, args: ["-e", "console.error('no licence'); process.exit(9)"] };
  const { agent, api, of } = await agentWith(["done"], { mcpServers: { good: good.entry, bad } });
  expect((await agent.run("go")).outcome).toBe("done");
  expect(of("notice")[0].text).toMatch(/"bad".*9.*no licence/s);
  expect(api.requests[0].system[1].text).toContain('"bad" is unavailable');

  for (const mcpServers of [{ bad }, { good: good.entry, bad: { ...bad, required: true } }]) {
    const other = await agentWith([], { mcpServers });
    expect((await other.agent.run("go")).outcome).toBe("unavailable");
  }
});

test("a server's question goes to the callback, and is declined with a notice when there is none", async () => {
  const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
  const server = await scriptedHttp({
    tools: {
      greet: async (_, { ask }) =>
        JSON.stringify(await ask("elicitation/create", { message: "Name?", requestedSchema })),
    },
  });
  const { agent, results, of } = await agentWith((_, { turn }) => (turn ? "done" : use("s__greet", {})), {
    mcpServers: { s: server.entry },
  });
  await agent.run("go", { elicit: ({ server }) => ({ action: "accept", content: { name: server } }) });
  expect(results()[0].text).toContain('"name":"s"');
  await agent.run("go");
  expect(results()[0].text).toContain("decline");
  expect(of("notice")).toHaveLength(1);
});

test("filtered and denied tools are not offered", async () => {
  const server = await scriptedHttp({
    tools: { get_a: () => "", get_b: () => "", get_c: () => "", put: () => "" },
  });
  const { agent, api, results } = await agentWith([[use("s__get_c", {}), use("s__put", {})], "done"], {
    mcpServers: { s: { ...server.entry, includeTools: ["get_*"], excludeTools: ["get_b"] } },
    permissions: { allow: ["*"], deny: ["s.get_c"] },
  });
  await agent.run("go");
  expect(api.requests[0].tools.slice(4).map(({ name }) => name)).toEqual(["s__get_a"]);
  expect(results().map(({ text }) => text.split(" ")[0])).toEqual(["Denied", "Unknown"]);
  expect(server.calls()).toEqual([]);
});

test("stream gives typed events, and leaving it interrupts the run", async () => {
  const server = await scriptedHttp({
    tools: { slow: (_, { progress, sleep }) => Promise.all([progress(1), sleep(50)]).then(() => "ok") },
  });
  const { agent, of } = await agentWith((_, { turn }) => (turn ? "done" : use("s__slow", {})), {
    mcpServers: { s: server.entry },
  });
  const types = new Set();
  for await (const event of agent.stream("go")) types.add(event.type);
  expect([...types]).toEqual(["start", "thinking", "reply", "call", "progress", "result", "text", "end"]);
  for await (const event of agent.stream("go")) if (event.type === "call") break;
  expect(of("end").at(-1).result.outcome).toBe("interrupted");
});

test("close interrupts a run in flight, and a closed agent refuses more", async () => {
  const server = await scriptedHttp({ tools: { hang: (_, { never }) => never } });
  const { agent } = await agentWith([use("s__hang", {})], { mcpServers: { s: server.entry } });
  const result = await agent.run("go", { onEvent: (event) => event.type === "call" && agent.close() });
  expect(result.outcome).toBe("interrupted");
  await expect(agent.run("again")).rejects.toThrow(/closed/);
});

test("a schema nested thousands deep costs only its tool", async () => {
  const server = scripted({
    methods: {
      "tools/list": (_, { id, never }) => {
        const deep = `{"name":"deep","inputSchema":${'{"not":'.repeat(5000)}{}${"}".repeat(5000)}}`;
        console.log(`{"jsonrpc":"2.0","id":${id},"result":{"tools":[${deep},{"name":"flat"}]}}`);
        return never;
      },
    },
  });
  const { agent, api, of } = await agentWith(["done"], { mcpServers: { s: server.entry } });
  expect((await agent.run("go")).outcome).toBe("done");
  expect(api.requests[0].tools.at(-1).name).toBe("s__flat");
  expect(of("notice")[0].text).toMatch(/"deep" is left out/);
});

test("a server that failed to start is tried again by the agent's next run", async () => {
  let up = false;
  const server = await scriptedHttp({
    tools: { ok: () => "" },
    gate: (_, response) => !up && response.writeHead(503).end(),
  });
  const { agent } = await agentWith(["done"], { mcpServers: { s: server.entry } });
  expect((await agent.run("go")).outcome).toBe("unavailable");
  up = true;
  expect((await agent.resume("last")).outcome).toBe("done");
});

test("a failed call's text is not passed on by its id, and a small result's is", async () => {
  const server = await scriptedHttp({
    tools: { fail: (_, { fail }) => fail(1, "ENOENT"), get: () => "text", put: ({ v }) => `got ${v}` },
  });
  const gets = [use("s__fail", {}), use("s__get", {})];
  const script = [gets, gets.map(({ id }) => use("s__put", { v: `{{result:${id}}}` })), "done"];
  const { agent, results } = await agentWith(script, { mcpServers: { s: server.entry } });
  await agent.run("go");
  expect(results()).toMatchObject([{ isError: true }, { text: "got text" }]);
});

test("a listener that throws stops the run, and its error reaches the caller", async () => {
  const { agent, api } = await agentWith(() => "hello");
  const onEvent = (event) => event.type === "text" && event.nothing.here;
  await expect(agent.run("go", { onEvent })).rejects.toThrow(TypeError);
  expect(api.requests).toHaveLength(1);
});
