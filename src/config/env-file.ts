// Reads a .env file without touching process.env.
import { parseEnv } from "node:util";
import { readText } from "../platform/files.ts";

export function readEnvFile(path: string): Record<string, string> {
  return parseEnv(readText(path)) as Record<string, string>;
}
