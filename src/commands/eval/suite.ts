// Reads a suite and makes it ready to run, or throws every mistake in it at once.
import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { type Document, type Path, type Report, readDocument, readUserFile } from "../../config/document.ts";
import { resolvePath } from "../../config/variables.ts";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { canonical } from "../../core/json.ts";
import { didYouMean, matchesGlob } from "../../core/text.ts";
import { digest } from "../../platform/paths.ts";
import { type Entry, matching, readFixture } from "./fixture.ts";
import { explain, type SuiteSettings, suiteSchema } from "./schema.ts";

type CaseSettings = SuiteSettings["cases"][number];

export interface Case extends CaseSettings {
  /** Where it stands in the suite file. */
  at: Path;
  /** Its name, as a file may be named. */
  slug: string;
  /** Changes with what the case asks and expects. */
  hash: string;
  /** All that its fixture holds. */
  entries: Entry[];
  trials: number;
  minPassRate: number;
  commandSeconds: number;
}

export interface Suite extends Omit<SuiteSettings, "cases"> {
  name: string;
  path: string;
  dir: string;
  /** The folder of its recordings. */
  recordings: string;
  cases: Case[];
  /** For mistakes that show only once the servers have listed their tools. */
  document: Document;
}

export function loadSuite(given: string, options: { case?: string; trials?: number }): Suite {
  const path = isFolder(given) ? resolve(given, "suite.json") : resolve(given);
  if (!existsSync(path) || !readUserFile(path).trim()) {
    const least =
      '{ "cases": [{ "name": "greets", "task": "Say hi", "expect": { "answer": { "contains": "hi" } } }] }';
    throw new ToolhelmError("usage", `There is no suite at ${path}. The smallest one is:\n${least}`);
  }
  const document = readDocument(path);
  const { data, error } = suiteSchema.safeParse(document.value, { reportInput: true });
  for (const issue of error?.issues ?? []) explain(issue, document.report);
  document.finish();
  const settings = data as SuiteSettings;

  const dir = dirname(path);
  const stem = basename(path).replace(/\.jsonc?$/, "");
  const recordings = join(dir, stem === "suite" ? "recordings" : `${stem}.recordings`);
  const fixtures = new Map<string, Entry[]>();
  const slugs = new Set<string>();
  const cases = settings.cases.map((one, index): Case => {
    const at = ["cases", index];
    const slug = slugOf(one.name);
    if (slugs.has(slug)) document.report([...at, "name"], "Another case has this name, or nearly.");
    slugs.add(slug);
    const named = one.fixture ?? settings.fixture;
    const fixture = named && resolvePath(dir, named);
    if (fixture && !fixtures.has(fixture)) {
      try {
        if (!isFolder(fixture)) throw new Error(`There is no folder ${fixture}.`);
        // A fixture may be the suite's own folder, and a recording must not change what it recorded.
        fixtures.set(
          fixture,
          readFixture(realpathSync(fixture), join(realpathSync(dir), basename(recordings))),
        );
      } catch (error) {
        document.report(one.fixture ? [...at, "fixture"] : ["fixture"], messageOf(error));
      }
    }
    const entries = fixture ? fixtures.get(fixture) : [];
    if (entries) checkOriginals(one, entries, (below, text) => document.report([...at, ...below], text));
    return {
      ...one,
      at,
      slug,
      hash: digest(canonical([one.task, one.input, one.memory, one.expect])),
      fixture,
      entries: entries ?? [],
      trials: options.trials ?? one.trials ?? settings.trials ?? 1,
      minPassRate: one.minPassRate ?? settings.minPassRate ?? 1,
      commandSeconds: one.commandSeconds ?? settings.commandSeconds ?? 60,
      allow: [...(settings.allow ?? []), ...(one.allow ?? [])],
      deny: [...(settings.deny ?? []), ...(one.deny ?? [])],
    };
  });
  document.finish();
  return {
    ...settings,
    name: stem === "suite" ? basename(dir) : stem,
    path,
    dir,
    recordings,
    config: settings.config && resolvePath(dir, settings.config),
    outside: settings.outside?.map((outside) => resolvePath(dir, outside)),
    cases: chosen(cases, options.case),
    document,
  };
}

function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

function slugOf(name: string): string {
  const words =
    name
      .toLowerCase()
      .normalize()
      .match(/[\p{L}\p{N}]+/gu) ?? [];
  const slug = words.join("-");
  return slug && Buffer.byteLength(slug) < 150 ? slug : digest(name);
}

/** A slip in the name of an original would make an assertion that can never fail, or never pass. */
function checkOriginals({ expect }: CaseSettings, entries: Entry[], report: Report): void {
  const paths = entries.map(({ path }) => path);
  const lacks = (path: string) => `The fixture has no ${path}.${didYouMean(path, paths)}`;
  for (const [index, pattern] of (expect.unchanged ?? []).entries()) {
    if (pattern !== "**" && matching(entries, pattern).length === 0)
      report(["expect", "unchanged", index], lacks(pattern));
  }
  for (const [pattern, { sameAs }] of Object.entries(expect.files ?? {})) {
    if (sameAs !== undefined && !entries.some(({ path, kind }) => path === sameAs && kind === "file"))
      report(["expect", "files", pattern, "sameAs"], lacks(sameAs));
  }
}

function chosen(cases: Case[], pattern: string | undefined): Case[] {
  if (pattern === undefined) return cases;
  const found = cases.filter(({ name }) => matchesGlob(pattern.toLowerCase(), name.toLowerCase()));
  if (found.length > 0) return found;
  const names = cases.map(({ name }) => name);
  throw new ToolhelmError(
    "usage",
    `No case is named "${pattern}".${didYouMean(pattern, names)} * matches any characters.`,
  );
}
