// Words a validator's errors for a model: each names the place, what was found and what is wanted.
import type { OutputUnit } from "@cfworker/json-schema";
import { type JsonObject, stringifyExact } from "../core/json.ts";
import { clip, didYouMean } from "../core/text.ts";
import { pointerSteps } from "./refs.ts";
import { listOf, mapOf, refTarget } from "./subschemas.ts";

const MAX_PROBLEMS = 10;
/** Errors that only announce the ones that follow them. */
const WRAPPERS =
  /^(\$ref|allOf|if|dependentSchemas|properties|items|prefixItems|(pattern|additional|unevaluated)(Properties|Items))$/;

interface Problem {
  place: string;
  text: string;
  /** Set if it shows that the value was never meant for this branch of a union. */
  mismatch?: "type" | "tag";
}

export function explainProblems(all: OutputUnit[], root: JsonObject, value: unknown): string {
  /** The schema that holds the keyword at the end of `location`. */
  function schemaAt(location: string): JsonObject {
    const follow = (at: unknown, step: string) =>
      (step === "$ref" ? refTarget(mapOf(at), root) : undefined) ?? child(at, step);
    return mapOf(pointerSteps(location).slice(0, -1).reduce(follow, root));
  }

  function describe(error: OutputUnit): Problem {
    const { keyword, keywordLocation, instanceLocation } = error;
    const schema = schemaAt(keywordLocation);
    const steps = pointerSteps(instanceLocation);
    const place = pathOf(steps);
    const found = clip(stringifyExact(steps.reduce(child, value)) ?? "", 60);
    if (keyword === "not" && Object.keys(mapOf(schema.not)).length === 0) {
      const holder = keywordLocation.replace(/\/not$/, "");
      const keys = Object.keys(mapOf(schemaAt(holder).properties));
      if (!holder.endsWith("Properties") || keys.length === 0) return { place, text: "is not allowed" };
      const hint = didYouMean(steps.at(-1) ?? "", keys) || ` The keys are: ${clip(keys.join(", "), 300)}`;
      return { place, text: `is not a known key.${hint}` };
    }
    if (keyword === "type") {
      return { place, text: `must be ${[schema.type].flat().join(" or ")}, not ${found}`, mismatch: "type" };
    }
    if (keyword === "const" || keyword === "enum") {
      const choices = keyword === "const" ? [schema.const] : listOf(schema.enum);
      const text = `must be ${clip(choices.map((it) => stringifyExact(it)).join(" or "), 500)}, not ${found}`;
      return { place, text, mismatch: choices.length === 1 ? "tag" : undefined };
    }
    if (keyword === "required") {
      return { place: pathOf([...steps, /"(.*)"/s.exec(error.error)?.[1] ?? ""]), text: "is required" };
    }
    if (keyword === "pattern")
      return { place, text: `must match the pattern ${schema.pattern}, not ${found}` };
    if (keyword === "minimum" || keyword === "maximum") {
      const side = keyword === "minimum" ? "least" : "most";
      return { place, text: `must be at ${side} ${schema[keyword]}, not ${found}` };
    }
    if (keyword === "not") return { place, text: `must not fit ${clip(stringifyExact(schema.not), 300)}` };
    return { place, text: error.error.replace(/^Instance /, "").replace(/\.$/, "") };
  }

  function union(error: OutputUnit, errors: OutputUnit[]): Problem[] {
    const place = pathOf(pointerSteps(error.instanceLocation));
    const forms = listOf(schemaAt(error.keywordLocation)[error.keyword]);
    const branches = forms.map((_, index) =>
      collect(errors.filter(under(`${error.keywordLocation}/${index}`))),
    );
    if (error.keyword === "oneOf" && !error.error.includes("(0 matches)")) {
      return [
        {
          place,
          text: `fits more than one of these, and must fit exactly one: ${clip(stringifyExact(forms), 500)}`,
        },
      ];
    }
    const rulesOut = (it: Problem) => it.mismatch === "tag" || (it.mismatch === "type" && it.place === place);
    const meant = branches.filter((problems) => !problems.some(rulesOut));
    if (meant.length === 1) return meant.flat();
    const shown = meant.length > 0 ? meant : branches.map((problems) => problems.filter(rulesOut));
    const ways = shown.map((problems, index) => `(${index + 1}) ${problems.map(line).join(", and ")}`);
    return [{ place, text: `fits none of the allowed forms. Fix one of: ${clip(ways.join("; "), 1000)}` }];
  }

  function collect(errors: OutputUnit[]): Problem[] {
    const problems: Problem[] = [];
    let skipTo = 0;
    for (const [at, error] of errors.entries()) {
      if (problems.length > MAX_PROBLEMS) break;
      if (at < skipTo || WRAPPERS.test(error.keyword)) continue;
      if (error.keyword === "anyOf" || error.keyword === "oneOf") {
        // A union's causes follow it directly.
        const end = errors.findIndex((it, index) => index > at && !under(error.keywordLocation)(it));
        skipTo = end < 0 ? errors.length : end;
        problems.push(...union(error, errors.slice(at + 1, skipTo)));
      } else problems.push(describe(error));
    }
    return problems;
  }

  const lines = [...new Set(collect(all).map(line))];
  if (lines.length > MAX_PROBLEMS) lines.splice(MAX_PROBLEMS, lines.length, "There are more problems.");
  return lines
    .map((text) => clip(text, 1200))
    .join("\n")
    .toWellFormed();
}

const line = ({ place, text }: Problem) => `${place}: ${text}`;
const child = (at: unknown, step: string): unknown => (at as JsonObject | undefined)?.[step];
const under = (location: string) => (error: OutputUnit) => error.keywordLocation.startsWith(`${location}/`);

function pathOf(steps: string[]): string {
  const path = steps.map((step) => (/^\d+$/.test(step) ? `[${step}]` : `.${clip(step, 100)}`)).join("");
  return path.replace(/^\./, "") || "(top level)";
}
