// Reads and writes the lines of a .env file, without touching process.env.
import { parseEnv } from "node:util";
import { readUserFile } from "./document.ts";

export type Variables = Map<string, string>;

// Node 20's parseEnv glues an indented comment, or a line of blanks, to the next name. So it gets one entry at a time.
const ENTRY = /^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*("[^"]*"|'[^']*'|`[^`]*`|)(.*)$|^.*$/gm;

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
