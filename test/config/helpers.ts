import { join } from "node:path";
import { afterEach, expect, vi } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { ToolhelmError } from "../../src/core/errors.ts";
import { folder } from "../support/folder.ts";

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

export function setEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
}

/** Loads the first of `files` from a fresh folder that holds them all. */
export function loadFirst(files, options = undefined) {
  return loadConfig(join(folder(files), Object.keys(files)[0]), options);
}

export function load(config, files = {}) {
  return loadFirst({ "agent.config.json": config, ...files });
}

export function server(entry, files = {}) {
  return load({ mcpServers: { s: entry } }, files).servers[0];
}

/** The message of the config error that `action` throws, without the scratch folder's path. */
export function refusal(action) {
  try {
    action();
  } catch (error) {
    expect(error).toBeInstanceOf(ToolhelmError);
    expect(error.code).toBe("config");
    return error.message.replace(/\S*\/f-\w+\//g, "");
  }
  throw new Error("It was accepted.");
}
