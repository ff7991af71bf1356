// Reads and writes the lines of a .env file, without touching process.env.
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { readUserFile } from "./document.ts";

export type Variables = Map<string, string>;

// Node 20's parseEnv glues an indented comment, or a line of blanks, to the next name. So it gets one entry at a time.
const ENTRY = /^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*("[^"]*"|'[^']*'|`[^`]*`|)(.*)$|^.*$/gm;

/** The .env files of these folders. Python users often have a folder of that name. */
export function envFilesIn(folders: string[]): string[] {
  return [...new Set(folders)]
    .map((folder) => join(folder, ".env"))
    .filter((file) => existsSync(file) && !statSync(file).isDirectory());
}

export function readEnvFile(path: string, warnings: string[]): Variables {
  return parseVariables(readUserFile(path), (line, message) => warnings.push(`${path}:${line}: ${message}`));
}

function parseVariables(text: string, warn: (line: number, message: string) => void): Variables {
  const variables: Variables = new Map();
  let line = 1;
  for (const [whole, name, quoted, rest = ""] of text.replace(/\r\n?/g, "\n").matchAll(ENTRY)) {
    if (name === undefined) {
      if (!/^\s*(#|$)/.test(whole)) warn(line, "This line is not NAME=value, so it is skipped.");
    } else {
      const value = parseEnv(`V=${quoted || rest.trim()}\n`) as { V?: string };
      const [, other = ""] = /\$\{(\w+)/.exec(value.V ?? "") ?? [];
      if (!quoted?.startsWith("'") && (variables.has(other) || process.env[other] !== undefined))
        warn(line, `${name} holds a variable, which is not filled in here. Write its value out.`);
      if (/^"[a-z]:(?=\\).*\\n/i.test(quoted ?? ""))
        warn(line, `In ${name}, \\n is a line break. Put a Windows path in single quotes.`);
      variables.set(name, value.V ?? "");
      if (quoted && !/^\s*(#|$)/.test(rest))
        warn(line, `${name} ends at its second quote. Use the other kind round it.`);
      if (!quoted && /^["'`]/.test(rest)) warn(line, `${name} has no closing quote.`);
      if (!quoted && /^[^#]*[^\s#]#/.test(rest))
        warn(line, `${name} ends at the #. Put it in quotes to keep the rest.`);
    }
    line += whole.split("\n").length;
  }
  return variables;
}

/** A line that reads back as exactly this value, if there is one. */
export function envLine(name: string, value: string): string | undefined {
  return ["'", '"', "`", ""]
    .map((quote) => `${name}=${quote}${value}${quote}`)
    .find((line) => {
      let clean = true;
      const read = parseVariables(line, () => {
        clean = false;
      });
      return clean && read.get(name) === value;
    });
}
