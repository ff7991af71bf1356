// What each host is told: a task, a cap on turns, and the config file that toolhelm's CLI also reads.
import { readFileSync } from "node:fs";

export const task = process.argv[2];
export const config = JSON.parse(readFileSync(process.argv[3], "utf8"));
export const maxTurns = Number(process.argv[4]);
export const maxTokens = config.maxTokens ?? 16_000;
export const cacheControl = { type: "ephemeral" };

/** Connects to every server side by side. */
export const eachServer = (connect) =>
  Promise.all(Object.entries(config.mcpServers).map(([name, server]) => connect(name, server)));
