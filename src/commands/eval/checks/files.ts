// Assertions on the files that a trial leaves.
import { existsSync, readFileSync } from "node:fs";
import { clip } from "../../../core/text.ts";
import { readText } from "../../../platform/files.ts";
import { type Entry, listFolder, matching } from "../fixture.ts";
import type { FileCheck } from "../schema.ts";
import type { Case } from "../suite.ts";
import { checkText } from "./text.ts";

const names = (entries: Entry[]) => clip(entries.map(({ path }) => path).join(", "), 500);

export function checkFiles(
  { expect: { files = {}, unchanged = [] }, entries }: Case,
  project: string,
): string[] {
  if (Object.keys(files).length + unchanged.length === 0) return [];
  const now = existsSync(project) ? listFolder(project) : [];
  return [
    ...Object.entries(files).flatMap(([pattern, check]) => checkFile(pattern, check, now, entries)),
    ...unchanged.flatMap((pattern) => changesIn(pattern, now, entries)),
  ];
}

/** With a glob, one file that meets every check is enough. */
function checkFile(pattern: string, check: FileCheck, now: Entry[], originals: Entry[]): string[] {
  const { exists = true, sameAs, ...text } = check;
  const found = matching(now, pattern);
  if (!exists) return found.length > 0 ? [`Expected no ${pattern}, and found ${names(found)}.`] : [];
  if (found.length === 0) {
    const all = names(now.filter(({ kind }) => kind !== "folder")) || "no files";
    return [`Expected ${pattern}, and found none. The folder holds ${all}.`];
  }
  const original = originals.find(({ path }) => path === sameAs);
  const readsText = Object.keys(text).length > 0;
  if (!original && !readsText) return [];
  const problems = found.map((entry) => {
    if (entry.kind !== "file") return [`${entry.path} is a ${entry.kind}, and not a file.`];
    return [
      ...(original && !isSame(entry, original)
        ? [`${entry.path} differs from the fixture's ${sameAs}.`]
        : []),
      ...(readsText ? checkText(entry.path, readText(entry.real), text) : []),
    ];
  });
  return problems.some((list) => list.length === 0) ? [] : problems.flat().slice(0, 5);
}

function changesIn(pattern: string, now: Entry[], originals: Entry[]): string[] {
  const [before, after] = [originals, now].map((entries) => {
    const tops = new Set(matching(entries, pattern).map(({ path }) => path));
    // A folder stands for all that it holds.
    const covered = ({ path }: Entry) =>
      path.split("/").some((_, i, steps) => tops.has(steps.slice(0, i + 1).join("/")));
    return new Map(entries.filter(covered).map((entry) => [entry.path, entry]));
  }) as [Map<string, Entry>, Map<string, Entry>];
  const changes = {
    removed: [...before.values()].filter(({ path }) => !after.has(path)),
    added: [...after.values()].filter(({ path }) => !before.has(path)),
    changed: [...after.values()].filter((entry) => !isSame(entry, before.get(entry.path) ?? entry)),
  };
  const words = Object.entries(changes).flatMap(([verb, list]) =>
    list.length > 0 ? `${verb} ${names(list)}` : [],
  );
  return words.length > 0 ? [`Expected ${pattern} unchanged, but the run ${words.join("; ")}.`] : [];
}

function isSame(a: Entry, b: Entry): boolean {
  return (
    a === b || (a.kind === b.kind && (a.kind !== "file" || readFileSync(a.real).equals(readFileSync(b.real))))
  );
}
