// Names all that a trial's verdict depends on, so that a stopped eval goes on only with the trials that still hold.
import { createHash } from "node:crypto";
import { createReadStream, readlinkSync } from "node:fs";
import { basename } from "node:path";
import { codeOf, isFile } from "../../config/code.ts";
import type { ServerSettings } from "../../config/schema.ts";
import type { Config } from "../../config/types.ts";
import type { Flags } from "../../core/facts.ts";
import { canonical } from "../../core/json.ts";
import type { Catalog } from "../../mcp/catalog.ts";
import { digest } from "../../platform/paths.ts";
import { Redactor } from "../../policy/redact.ts";
import { type Entry, isWithin } from "./fixture.ts";
import type { Case } from "./suite.ts";

async function fileDigest(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest("hex");
}

/** With its variables and files filled in. A new key, or another `scratch` folder, makes no other agent. */
export async function agentIdentity(config: Config, catalog: Catalog, flags: Flags, scratch: string) {
  const { secrets, optional, sources, guarded, warnings, anthropicKey, workspaceId, retry, ...settings } =
    config;
  const scripts = config.servers.flatMap(({ builtin, launch }) =>
    builtin || launch.transport !== "stdio"
      ? []
      : codeOf({ command: launch.command, args: launch.args } as ServerSettings, launch.cwd),
  );
  const code = await Promise.all(
    scripts.filter((path) => path !== process.execPath && isFile(path)).map(fileDigest),
  );
  const tools = catalog.tools.map(({ server, ...tool }) => [server.name, tool]);
  const text = canonical(new Redactor(secrets).clean([settings, tools, code, flags]));
  return digest(text.replaceAll(basename(scratch), ""));
}

async function fixtureDigest(entries: Entry[], outputs: string[]): Promise<string> {
  const parts: string[] = [];
  for (const { path, real, kind } of entries.filter(
    ({ real }) => !outputs.some((out) => isWithin(real, out)),
  ))
    parts.push(
      path,
      kind,
      kind === "file" ? await fileDigest(real) : kind === "link" ? readlinkSync(real) : "",
    );
  return digest(canonical(parts));
}

/** One for each trial of each case. `outputs` are the files that the eval itself writes, which a fixture may hold. */
export async function trialIdentities(
  cases: Case[],
  agent: string,
  outputs: string[],
): Promise<Map<Case, string[]>> {
  const fixtures = new Map<Entry[], string>();
  const identities = new Map<Case, string[]>();
  for (const one of cases) {
    const { slug, hash, allow, deny, commandSeconds, entries, trials } = one;
    const fixture = fixtures.get(entries) ?? (await fixtureDigest(entries, outputs));
    fixtures.set(entries, fixture);
    const shared = digest(canonical([agent, slug, hash, allow, deny, commandSeconds, fixture]));
    identities.set(
      one,
      Array.from({ length: trials }, (_, index) => `${shared}-${index}`),
    );
  }
  return identities;
}
