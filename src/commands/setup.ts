// The `init` and `new` commands.
import { existsSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { addServer, initConfig } from "../config/edit.ts";
import { ToolhelmError } from "../core/errors.ts";
import { print, printJson, say, shellWord } from "../terminal/print.ts";
import { moduleTemplate } from "../tool-sdk/template.ts";
import type { CommonOptions } from "./shared/options.ts";

const configPath = ({ config = "agent.config.json" }: CommonOptions) => resolve(config);
const command = (text: string, { config }: CommonOptions) =>
  `toolhelm ${text}${config ? ` -c ${shellWord(config)}` : ""}`;

export function init(options: CommonOptions & { from?: string }): number {
  const made = initConfig(configPath(options), { from: options.from });
  for (const warning of made.warnings) say(`! ${warning}`, "yellow");
  if (options.json) printJson(made);
  else {
    print(
      `Wrote ${relative(".", made.path)}, with these servers: ${made.servers.join(", ") || "none"}. Next:`,
    );
    print(
      `  ${command("check", options)}\n  export ANTHROPIC_API_KEY=…\n  ${command('run "What can you do here?"', options)}`,
    );
  }
  return 0;
}

export function newServer(given: string, options: CommonOptions): number {
  const name = given.replace(/\.ts$/, "");
  if (!/^\w[\w-]*$/.test(name)) {
    throw new ToolhelmError(
      "usage",
      `"${given}" cannot name a server. Use letters, digits, "-" and "_", as in: toolhelm new weather`,
    );
  }
  const config = configPath(options);
  const file = join(dirname(config), `${name}.ts`);
  if (existsSync(file))
    throw new ToolhelmError("usage", `${relative(".", file)} already exists. Choose another name.`);
  if (!existsSync(config)) initConfig(config);
  addServer(config, name, { module: `./${name}.ts`, trust: true });
  writeFileSync(file, moduleTemplate(name), { flag: "wx" });
  if (options.json) printJson({ name, file, config });
  else {
    print(`Wrote ${relative(".", file)} and added it to ${relative(".", config)}. Try it:`);
    print(`  ${command(`call ${name}.greet name=Ada`, options)}`);
  }
  return 0;
}
