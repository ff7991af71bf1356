import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import Ajv from "ajv";
import { expect, test } from "vitest";
import { packageFile } from "../../src/platform/paths.ts";

const shipped = readFileSync(packageFile("config", "agent.schema.json"), "utf8");

test("config/agent.schema.json is current (if not, run node scripts/schema.mjs)", () => {
  const script = packageFile("scripts", "schema.mjs");
  expect(shipped).toBe(execFileSync(process.execPath, [script, "--print"], { encoding: "utf8" }));
});

test("an editor would take a short config, and mark a typo", () => {
  const check = new Ajv({ strict: false }).compile(JSON.parse(shipped));
  expect(check({ mcpServers: { files: { builtin: "files" } }, limits: { maxTurns: 3 } })).toBe(true);
  expect(check({ mcpServers: { files: { comand: "x" } } })).toBe(false);
});

test("docs/config.md names every setting", () => {
  const page = readFileSync(packageFile("docs", "config.md"), "utf8");
  const keys = (schema) => [
    ...Object.entries(schema.properties ?? {}).flatMap(([key, inner]) => [key, ...keys(inner)]),
    ...(schema.additionalProperties ? keys(schema.additionalProperties) : []),
  ];
  const missing = keys(JSON.parse(shipped)).filter((key) => !page.includes(`${key}\``));
  expect(missing).toEqual([]);
});
