// The built command on llama.cpp and Ollama. `npm run test:models` gives it the real servers, and `npm test`
// what they answered then.
import { describe, expect, test } from "vitest";
import { project } from "../support/cli.ts";
import { reference, scripted } from "../support/servers/index.ts";
import { MODEL } from "./servers.ts";

const files = { "meeting.txt": "The next meeting is on Thursday in room Juniper.\n" };
const filesystem = (...includeTools) => ({
  mcpServers: { fs: { ...reference("filesystem", "."), includeTools } },
  permissions: { allow: ["fs.*"] },
  limits: { maxTurns: 6 },
});
const essay = (words) =>
  Array.from({ length: words }, (_, i) => ["river", "stone", "cloud"][i % 3]).join(" ");

/** `reach(name, start)` gives the address of a server as `start` describes it, and the requests that it gets. */
export function scenarios(reach) {
  async function on(name, start, config = {}) {
    const { url, requests } = await reach(`${start.server}-${name}`, start);
    const place = project({ baseURL: url, model: MODEL, ...config }, { files });
    const run = async (task) => (await place.cli("run", task, "--json")).json;
    return { ...place, run, asked: () => requests.filter((path) => path === "/v1/messages").length };
  }

  describe.each(["llama.cpp", "Ollama"])("%s", (server) => {
    // Ollama is left to choose its window, as it is for a new user.
    const start = { server, window: server === "Ollama" ? undefined : 4096 };

    test("says what it is", async () => {
      const { json } = await (await on("check", start)).cli("check", "--json");
      expect(json.endpoint).toMatchObject({
        ok: true,
        name: server,
        windowTokens: 4096,
        tools: true,
        images: false,
      });
    });

    test("answers from a file, through the unmodified filesystem server, for nothing", async () => {
      const { run, facts } = await on("read", start, filesystem("read_text_file", "list_directory"));
      const result = await run("Read the file ./meeting.txt. Which room is the meeting in?");
      expect(result).toMatchObject({ exitCode: 0, costUsd: 0, answer: expect.stringContaining("Juniper") });
      expect(facts()).toContainEqual(expect.objectContaining({ tool: "fs.read_text_file", status: "ok" }));
    });

    test("calls a tool whose schema it could not take as it is", async () => {
      const inputSchema = {
        type: "object",
        properties: { order: { $ref: "#/$defs/id" }, note: { type: "string", maxLength: 5000 }, extra: true },
        required: ["order"],
        $defs: { id: { type: "string", pattern: "\\w-\\d+", description: "The order's id." } },
      };
      const shop = scripted({
        tools: {
          track_order: { description: "Says where an order is.", inputSchema, run: () => "It is in Lisbon." },
        },
      });
      const config = { mcpServers: { shop: shop.entry }, permissions: { allow: ["shop.*"] } };
      const { answer } = await (await on("schema", start, config)).run("Where is my order A-1729?");
      expect(shop.calls()[0].arguments.order).toBe("A-1729");
      expect(answer).toContain("Lisbon");
    });

    test("is never sent a task that it would have to cut", async () => {
      const { run, asked } = await on("long", start);
      const result = await run(`The password is plum. ${essay(5000)}. What is the password?`);
      expect(result).toMatchObject({
        exitCode: 6,
        answer: "",
        reason: expect.stringContaining("4096 tokens"),
      });
      expect(asked()).toBe(0);
    });
  });

  test("llama.cpp with a template that has no tools is refused before it is asked", async () => {
    const start = { server: "llama.cpp", window: 4096, tools: false };
    const { run, asked } = await on("no-tools", start, filesystem("read_text_file"));
    expect(await run("Read meeting.txt.")).toMatchObject({
      exitCode: 1,
      reason: expect.stringContaining("cannot call tools"),
    });
    expect(asked()).toBe(0);
  });

  test("a call that Ollama drops is not taken for the end of the work", async () => {
    const { cli, facts } = await on("dropped", { server: "Ollama" }, filesystem("list_directory"));
    const task = 'Call the tool launch_rocket with the argument "speed" set to 5.';
    expect((await cli("run", task, "--max-turns", "1")).code).toBe(4);
    expect(facts()).toContainEqual(expect.objectContaining({ stop: "malformed_tool_use", keep: false }));
  });

  test("Ollama says which model it lacks", async () => {
    const { run } = await on("missing", { server: "Ollama" }, { model: "absent" });
    expect(await run("Hello.")).toMatchObject({
      exitCode: 1,
      reason: expect.stringContaining("'absent' not found"),
    });
  });

  test("Ollama's cut is noticed behind a proxy that hides what it is", async () => {
    const { run } = await on("hidden", { server: "Ollama", window: 2048, hidden: true }, { maxTokens: 8 });
    const result = await run(`The password is plum. ${essay(3000)}. What is the password?`);
    expect(result).toMatchObject({
      exitCode: 1,
      answer: "",
      reason: expect.stringContaining("has cut the prompt"),
    });
  });
}
