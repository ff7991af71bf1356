import Anthropic from "@anthropic-ai/sdk";
import { describe, expect, test } from "vitest";
import { agentWith } from "../support/agent.ts";
import { standIn, text, use } from "../support/api/vitest.ts";
import { scriptedHttp } from "../support/servers/index.ts";

const WORDS = "The quick brown fox jumps over the lazy dog, twice over.";
const soon = { "retry-after-ms": "5" };
const shown = (events) =>
  events.reduce((all, e) => (e.type === "discard" ? "" : all + (e.type === "text" ? e.text : "")), "");

describe("a request is tried again", () => {
  test.each([429, 500, 529])("after %i", async (status) => {
    const { agent, of } = await agentWith([{ status, headers: soon }, "fine"]);
    expect(await agent.run("go")).toMatchObject({ answer: "fine", turns: 1 });
    expect(of("retry")).toMatchObject([{ waitMs: 5 }]);
  });

  test.each(["drop", "eof", "stall", "error", "bad-json", "cut-json"])(
    "after a stream's %s, with nothing twice",
    async (fault) => {
      const server = await scriptedHttp({ tools: { write: () => "written" } });
      const content = () => [text(WORDS), use("s__write", { path: "a", content: WORDS })];
      const { agent, api, of } = await agentWith([{ content: content(), fault }, content(), "done"], {
        mcpServers: { s: server.entry },
        retry: { idleSeconds: fault === "stall" ? 1 : 60 },
      });
      const result = await agent.run("go");
      expect(result).toMatchObject({ outcome: "done", turns: 2, calls: 1 });
      expect(
        of("text")
          .map((event) => event.text)
          .join(""),
      ).toBe(`${WORDS}done`);
      expect(api.requests[1]).toEqual(api.requests[0]);
      expect(server.calls()).toHaveLength(1);
      // The broken attempt was billed too.
      const prompt = (usage) =>
        usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens;
      const { input, cacheRead, cacheWrite } = result.usage;
      expect(input + cacheRead + cacheWrite).toBe(api.usage.reduce((sum, usage) => sum + prompt(usage), 0));
    },
  );
});

test("text that a retry does not repeat is taken back", async () => {
  const { agent, events } = await agentWith(
    [{ content: [text(WORDS)], fault: "error" }, "Other words"],
    {},
    { api: { thinking: false } },
  );
  await agent.run("go");
  expect(events.map(({ type }) => type)).toContain("discard");
  expect(shown(events)).toBe("Other words");
});

test("unknown events are ignored", async () => {
  const { agent } = await agentWith([{ content: [text(WORDS)], fault: "unknown-event" }]);
  expect((await agent.run("go")).answer).toBe(WORDS);
});

test("retries end, and the run can be resumed", async () => {
  const down = { status: 503, headers: soon };
  const { agent } = await agentWith([down, down, "back"], { retry: { attempts: 2 } });
  expect(await agent.run("go")).toMatchObject({ outcome: "failed", reason: expect.stringContaining("503") });
  expect((await agent.resume("last")).answer).toBe("back");
});

test.each([
  [{ status: 401 }, "unauthorized"],
  [{ status: 404 }, "failed"],
  [{ status: 400, message: "no such parameter" }, "failed"],
  [{ status: 429, errorCode: "enforced_spend_limit_reached" }, "failed"],
])("%o is not sent again", async (reply, outcome) => {
  const { agent, api } = await agentWith(() => reply);
  expect((await agent.run("go")).outcome).toBe(outcome);
  expect(api.requests).toHaveLength(1);
});

describe("when the API refuses one item, the run goes on without it", () => {
  const PNG =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  const tools = { shot: () => ({ content: [{ type: "image", mimeType: "image/png", data: PNG }] }) };
  const refusedOnce = async (message) => {
    const server = await scriptedHttp({ tools });
    const made = await agentWith([use("s__shot", {}), { status: 400, message }, "done"], {
      mcpServers: { s: server.entry },
    });
    expect((await made.agent.run("go")).outcome).toBe("done");
    return made.api.requests.slice(1).map((body) => JSON.stringify(body));
  };

  test("an image", async () => {
    const [before, after] = await refusedOnce("Could not process image");
    expect([before.includes(PNG), after.includes(PNG), after.includes("signature")]).toEqual([
      true,
      false,
      true,
    ]);
  });

  test("thinking", async () => {
    const [before, after] = await refusedOnce("Invalid `signature` in `thinking` block.");
    expect([before.includes("signature"), after.includes("signature")]).toEqual([true, false]);
  });

  test("a tool that a search has just loaded", async () => {
    const many = Array.from({ length: 200 }, (_, i) => [`t${String(i).padStart(4, "0")}`, () => ""]);
    const server = await scriptedHttp({ tools: Object.fromEntries(many) });
    const refusal = { status: 400, message: "tools.4.custom.input_schema: JSON schema is invalid." };
    const script = [use("search_tools", { query: "s.t0199" }), refusal, "done"];
    const { agent, results } = await agentWith(script, { mcpServers: { s: server.entry } });
    expect((await agent.run("go")).outcome).toBe("done");
    expect(results()[0].text).toContain("s__t0199 cannot be used");
  });

  test("a tool", async () => {
    const server = await scriptedHttp({ tools });
    const refusal = { status: 400, message: "tools.4.custom.input_schema: JSON schema is invalid." };
    const { agent, api, of } = await agentWith([refusal, "done"], { mcpServers: { s: server.entry } });
    expect((await agent.run("go")).outcome).toBe("done");
    expect(api.requests.map((body) => body.tools.length)).toEqual([5, 4]);
    expect(of("notice")[0].text).toContain("s.shot");
  });
});

test("the caller's own client is used", async () => {
  const own = await standIn(["from the caller's client"]);
  const client = new Anthropic({ baseURL: own.url, apiKey: "the-callers-dummy-key" });
  const { agent, api } = await agentWith([], {}, { client });
  expect((await agent.run("go")).answer).toBe("from the caller's client");
  expect(api.requests).toEqual([]);
});
