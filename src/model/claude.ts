// What differs between Claude's models, and the ids that they have on each cloud.
import { EFFORTS, type Effort, type Provider } from "../core/facts.ts";

/** The clouds know these models only by their snapshot. */
const SNAPSHOTS = new Map([
  ["claude-haiku-4-5", "20251001"],
  ["claude-opus-4-5", "20251101"],
]);
const RETIREMENTS = new Map([["claude-opus-4-5", "2027-01-22"]]);
/** These write their notes between calls as thinking blocks, which are empty unless a request asks for them. */
const WRITES_NOTES = /^claude-((fable|mythos)-5-[12]|fable-5|(opus|sonnet)-5-5)$/;
const NAME = /claude-(opus|sonnet|haiku|fable|mythos)-(\d+)(?:[-.](\d{1,2}))?(?!\d)/i;

export interface Claude {
  /** As in the price table. */
  name: string;
  version: number;
  efforts: readonly Effort[];
  writesNotes: boolean;
  retires: string | undefined;
}

/** Finds the model in any id: a snapshot's, a cloud's, or a gateway's such as `anthropic/claude-opus-4.6`. */
export function claudeIn(id: string): Claude | undefined {
  const [, line, major, minor] = NAME.exec(id) ?? [];
  if (!line) return undefined;
  const name = ["claude", line.toLowerCase(), major, minor].filter(Boolean).join("-");
  const version = Number(`${major}.${minor ?? 0}`);
  const efforts =
    version > 4.6
      ? EFFORTS
      : version === 4.6
        ? EFFORTS.filter((effort) => effort !== "xhigh")
        : EFFORTS.slice(0, name === "claude-opus-4-5" ? 3 : 0);
  return { name, version, efforts, writesNotes: WRITES_NOTES.test(name), retires: RETIREMENTS.get(name) };
}

/** The id that `provider` takes. One that is already in a cloud's form stays as it is. */
export function idOn(provider: Provider, id: string): string {
  const [, name, dated] = /^(claude-[a-z]+(?:-\d{1,2})+)(?:-(\d{8}))?$/.exec(id) ?? [];
  if (!name || provider === "anthropic") return id;
  const snapshot = dated ?? SNAPSHOTS.get(name);
  if (provider === "foundry") return id;
  if (provider === "vertex") return snapshot ? `${name}@${snapshot}` : name;
  const suffix = snapshot ? `-${snapshot}-v1:0` : name === "claude-opus-4-6" ? "-v1" : "";
  return `global.anthropic.${name}${suffix}`;
}
