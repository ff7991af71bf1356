// Writes the licence of every package that the bundles hold.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** `metafiles` are esbuild's. */
export function writeNotices(metafiles, path) {
  const inputs = metafiles.flatMap(({ outputs }) =>
    Object.values(outputs).flatMap((it) => Object.keys(it.inputs)),
  );
  const folders = new Set(
    inputs.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []),
  );
  const notices = [...folders].map((folder) => {
    const { name, version, license, author } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const texts = readdirSync(folder)
      .filter((file) => /^(licen[cs]e|notice|copying)/i.test(file))
      .map((file) => readFileSync(join(folder, file), "utf8").trim());
    if (!license && texts.length === 0) throw new Error(`${name} names no licence, so it cannot be bundled.`);
    const body =
      texts.join("\n\n") ||
      `It ships no licence file. Its author is ${author?.name ?? author ?? "not named"}.`;
    return `${name} ${version} (${license})\n\n${body}\n`;
  });
  const head = "The toolhelm command and its servers are bundled with these packages.\n";
  writeFileSync(path, [head, ...new Set(notices.sort())].join(`\n${"-".repeat(80)}\n\n`));
}
