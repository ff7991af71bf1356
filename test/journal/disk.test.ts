// What a run keeps on disk: equal results once, and no more than its limit.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileStore, memoryStore } from "../../src/index.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { scripted } from "../support/servers/index.ts";
import { readsOneText } from "./stored-once.ts";

test("equal results are stored once in files", async () => {
  const dir = folder();
  const results = join(dir, "runs", `${await readsOneText(fileStore(dir))}.results`);
  const bytes = readdirSync(results).reduce((sum, name) => sum + statSync(join(results, name)).size, 0);
  expect(Math.round(bytes / 1e5)).toBe(10);
});

test("and in memory", () => readsOneText(memoryStore()));

async function limited(replies) {
  const s = scripted({ tools: { read: ({ n }) => String(n).repeat(600_000) } });
  const slow = scripted({ tools: { wait: (_, { sleep }) => sleep(1500).then(() => "waited") } });
  const config = {
    mcpServers: { s: s.entry, slow: slow.entry },
    permissions: { allow: ["s.*", "slow.*"] },
    limits: { maxDiskMb: 1 },
  };
  const p = project(config, { api: await standIn(replies) });
  return { ...p, s, results: () => p.facts().filter(({ type }) => type === "result") };
}

test("at the disk limit no call starts, none in flight is cancelled, and nothing is lost", async () => {
  const reads = [1, 1, 2, 3].map((n) => use("s__read", { n }));
  const p = await limited([[use("slow__wait"), ...reads], use("s__read", { n: 3 }), "Done."]);
  expect(await p.cli("run", "go", "--json")).toMatchObject({
    code: 4,
    json: {
      limit: "disk",
      reason: expect.stringContaining("maxDiskMb"),
      callsByStatus: { ok: 4, not_started: 1 },
    },
  });
  expect(p.s.calls().map((call) => call.arguments.n)).toEqual([1, 1, 2]);
  for (const { id, input } of reads.slice(0, 3))
    expect((await p.cli("show", "last", "--call", id)).stdout.includes(String(input.n).repeat(600_000))).toBe(
      true,
    );
  expect((await p.cli("replay", p.journalPath())).code).toBe(0);
  expect(await p.cli("resume", "last")).toMatchObject({ code: 0, stdout: "Done.\n" });
});

test("nor does a script start one, even if it ignores the refusal", async () => {
  const code = 'for (let n = 1; n <= 5; n++) await call("s.read", { n }).catch(() => {}); return "ok";';
  const p = await limited([use("run_code", { code })]);
  expect(await p.cli("run", "go", "--json")).toMatchObject({ code: 4, json: { limit: "disk" } });
  expect(p.s.calls()).toHaveLength(2);
  expect(p.results()[2].content[0].text).toContain("disk limit");
});
