// Shows how a tool's definition has changed.
import { canonical } from "../core/json.ts";
import { clip } from "../core/text.ts";

export async function describeChanges(before: unknown, now: unknown): Promise<string> {
  const { diffLines } = await import("diff");
  const [old, next] = [canonical(before ?? {}, 2), canonical(now, 2)];
  const parts = diffLines(old, next, { maxEditLength: 2000 }) ?? [
    { added: true, removed: false, value: next },
  ];
  const lines = parts
    .filter((part) => part.added || part.removed)
    .flatMap((part) =>
      part.value
        .trimEnd()
        .split("\n")
        .map((line) => `${part.added ? "+" : "-"} ${line.trim()}`),
    );
  return clip(lines.join("\n"), 20_000);
}
