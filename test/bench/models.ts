// Pass counts on a real model: the everyday suite through toolhelm and the Vercel AI SDK.
// npm run bench -- models [--catalog FOLDER] [--host NAME] [--case PATTERN] [--window N] [--ollama]
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { parse } from "jsonc-parser";
import { checkFiles } from "../../src/commands/eval/checks/files.ts";
import { checkText } from "../../src/commands/eval/checks/text.ts";
import { loadSuite } from "../../src/commands/eval/suite.ts";
import { MODEL, prepareModel, startLlamaCpp, startOllama } from "../models/servers.ts";
import { readCatalog } from "./catalogs.ts";

const text = { type: "string" };
const { values: options } = parseArgs({
  options: {
    catalog: text,
    host: text,
    case: text,
    window: { ...text, default: "8192" },
    ollama: { type: "boolean" },
  },
});
const here = import.meta.dirname;
const everyday = join(here, "../models/everyday");
const root = mkdtempSync(join(tmpdir(), "everyday-"));
const { cases } = loadSuite(join(everyday, "suite.json"), { case: options.case });
const base = parse(readFileSync(join(everyday, "agent.config.json"), "utf8"));

/** With a catalog, the two real servers offer all their tools, beside the catalog's other servers. */
function serversFor(project) {
  const servers = structuredClone(base.mcpServers);
  servers.memory.env = { MEMORY_FILE_PATH: join(project, "graph.jsonl") };
  if (!options.catalog) return servers;
  for (const server of Object.values(servers)) delete server.includeTools;
  for (const [name, tools] of Object.entries(readCatalog(options.catalog))) {
    writeFileSync(join(root, `${name}.json`), JSON.stringify(tools));
    servers[name] ??= {
      command: process.execPath,
      args: [join(here, "server.mjs"), join(root, `${name}.json`)],
    };
  }
  return servers;
}

const HOSTS = {
  toolhelm: (task, config) => [join(here, "../../dist/bin.cjs"), "run", task, "--config", config],
  vercel: (task, config) => [join(here, "hosts/vercel.mjs"), task, config, String(base.limits.maxTurns)],
};

async function attempt(host, one, url) {
  const home = join(root, host, one.slug);
  const project = join(home, "project");
  mkdirSync(home, { recursive: true });
  cpSync(join(everyday, "fixtures"), project, { recursive: true });
  const mcpServers = serversFor(project);
  for (const server of Object.values(mcpServers)) server.cwd = project;
  const permissions = { allow: Object.keys(mcpServers).map((name) => `${name}.*`) };
  const config = join(home, "agent.config.json");
  writeFileSync(
    config,
    JSON.stringify({ ...base, baseURL: url, model: MODEL, maxTokens: 512, mcpServers, permissions }),
  );
  const env = {
    PATH: `${join(here, "../../node_modules/.bin")}:${process.env.PATH}`,
    HOME: home,
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: "sk-ant-dummy-000000000000",
  };
  const { error, stdout, stderr } = await new Promise((resolve) => {
    const done = (error, stdout, stderr) => resolve({ error, stdout, stderr });
    execFile(process.execPath, HOSTS[host](one.task, config), { cwd: project, env }, done).stdin.end();
  });
  writeFileSync(join(home, "output.txt"), `${stderr}\n${stdout}`);
  if (error) return `exit ${error.code}`;
  return [...checkText("The answer", stdout, one.expect.answer ?? {}), ...checkFiles(one, project)][0];
}

await prepareModel();
const server = await (options.ollama ? startOllama : startLlamaCpp)(Number(options.window));
try {
  for (const host of options.host ? [options.host] : Object.keys(HOSTS)) {
    let passed = 0;
    for (const one of cases) {
      const started = performance.now();
      const problem = await attempt(host, one, server.url);
      if (!problem) passed++;
      const seconds = Math.round((performance.now() - started) / 1000);
      console.log(
        `${problem ? "✗" : "✓"} ${host}: ${one.name} (${seconds} s) ${problem?.split("\n")[0] ?? ""}`,
      );
    }
    console.log(`${host}: ${passed} of ${cases.length}\n`);
  }
} finally {
  await server.stop();
}
console.log(`Each run's output and journal are in ${root}`);
