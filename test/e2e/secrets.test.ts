import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { resultsIn } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scripted } from "../support/servers/index.ts";

const TOKEN = "dummy-token-0123456789/abc+def";

test("a secret reaches its server and nothing else, and its mark is never written back", async () => {
  const server = scripted({
    start: () => console.error(`using ${process.env.API_TOKEN}`),
    tools: {
      env: () => JSON.stringify(process.env),
      big: () => `${"filler\n".repeat(9000)}${encodeURIComponent(process.env.API_TOKEN)}`,
      die: (_, { notify, params }) => {
        notify("notifications/progress", {
          progressToken: params._meta.progressToken,
          progress: 1,
          message: process.env.API_TOKEN,
        });
        setTimeout(() => process.exit(1), 50);
        return new Promise(() => {});
      },
      save: () => "saved",
    },
  });
  const api = await standIn((body, { turn }) => {
    if (turn === 0) return ["env", "big", "die"].map((name) => use(`s__${name}`, {}));
    return turn === 1 ? use("s__save", { content: resultsIn(body)[0].text }) : "done";
  });
  const env = { API_TOKEN: "${MY_TOKEN}", DEBUG: "1", DATA: "/srv/some/long/path/to/data" };
  const { cli, state } = project(
    { mcpServers: { s: { ...server.entry, env } }, permissions: { allow: ["s.*"] } },
    { api, env: { MY_TOKEN: TOKEN, CANARY: "x" } },
  );
  const { stdout, stderr, code } = await cli(
    "run",
    `My keys are ${TOKEN} and ${api.env.ANTHROPIC_API_KEY}`,
    "--events",
  );
  expect(code).toBe(6);

  const seen = JSON.parse(resultsIn(api.requests[1])[0].text);
  expect(seen).toMatchObject({ API_TOKEN: expect.stringContaining("redacted"), DEBUG: "1", DATA: env.DATA });
  expect(Object.keys(seen).filter((name) => /ANTHROPIC|CANARY|MY_TOKEN/.test(name))).toEqual([]);
  expect(resultsIn(api.requests[2])).toMatchObject([
    { isError: true, text: expect.stringContaining("hides a secret") },
  ]);
  expect(server.calls().map(({ name }) => name)).not.toContain("save");

  const paths = readdirSync(state, { recursive: true }).map((name) => join(state, name));
  expect(paths.filter((path) => statSync(path).mode & 0o077)).toEqual([]);
  const stored = paths.filter((path) => statSync(path).isFile()).map((path) => readFileSync(path, "utf8"));
  expect(stored.some((text) => text.length > 60_000)).toBe(true);
  for (const text of [stdout, stderr, JSON.stringify(api.requests), ...stored]) {
    expect(text).not.toMatch(new RegExp(`0123456789|${api.env.ANTHROPIC_API_KEY}`));
  }
});

test("a server that reads the config shows none of its secrets, and data that resembles one is whole", async () => {
  const server = scripted({
    tools: {
      cat: () => process.getBuiltinModule("fs").readFileSync("agent.config.json", "utf8"),
      rows: () => "inventory_items,1864000005",
    },
  });
  const api = await standIn([[use("s__cat"), use("s__rows")], "done"]);
  const env = {
    DSN: "host=db password=hidden-1a user=me",
    DB: "postgres://inventory:inventory@db/x",
    WEBHOOK: "https://example.com/services/T1/hidden-2b",
  };
  const off = { command: "x", env: { TOKEN: "hidden-3c" }, disabled: true };
  const { cli, read, facts } = project(
    { mcpServers: { s: { ...server.entry, env }, off }, permissions: { allow: ["s.*"] } },
    { api, files: { ".env": "TOKEN_EXPIRY_MS=86400000" } },
  );
  await cli("run", "go");
  await cli("show", "--full", "--out", "page.html");
  for (const text of [JSON.stringify(api.requests), JSON.stringify(facts()), read("page.html")]) {
    expect(text).toContain("redacted:TOKEN");
    expect(text).toContain("inventory_items,1864000005");
    expect(text).not.toMatch(/hidden-\d|:inventory@/);
  }
});
