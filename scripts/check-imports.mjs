// Refuses folders that import each other, and a command that reaches into the runtime.
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";

const root = process.argv[2] ?? "src";
/** What the commands and the terminal may use of the runtime. */
const RUNTIME_SURFACE = /^runtime\/(agent\.ts|session\.ts|options\.ts|replay\/)/;

const problems = [];
/** For each folder, its siblings that it imports, each with one import that does. */
const imports = new Map();

for (const found of readdirSync(root, { recursive: true }).filter((name) => /\.c?ts$/.test(name))) {
  const file = found.replaceAll("\\", "/");
  for (const [, path] of readFileSync(`${root}/${file}`, "utf8").matchAll(
    /(?:from |import ?\(?)"(\.[^"]+)"/g,
  )) {
    const target = posix.join(posix.dirname(file), path);
    if (/^(commands|terminal)\//.test(file) && target.startsWith("runtime/") && !RUNTIME_SURFACE.test(target))
      problems.push(`${file} imports ${target}. Go through the agent or a session.`);

    const [from, to] = [file, target].map((one) => one.split("/").slice(0, -1));
    const depth = from.findIndex((name, i) => name !== to[i]) + 1;
    if (depth === 0 || to.length < depth) continue;
    const [importer, imported] = [from, to].map((folders) => folders.slice(0, depth).join("/"));
    imports.set(importer, (imports.get(importer) ?? new Map()).set(imported, `${file} imports ${target}`));
  }
}

const cleared = new Set();
function visit(folder, trail) {
  if (cleared.has(folder)) return;
  const start = trail.findIndex((step) => step.folder === folder);
  if (start >= 0) {
    const steps = trail.slice(start).map(({ why }) => `\n  ${why}`);
    return void problems.push(`Folders import each other:${steps.join("")}`);
  }
  for (const [next, why] of imports.get(folder) ?? []) visit(next, [...trail, { folder, why }]);
  cleared.add(folder);
}
for (const folder of imports.keys()) visit(folder, []);

for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
