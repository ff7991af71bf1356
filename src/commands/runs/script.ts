// A run's work as a script that `run --script` takes.
import { ToolhelmError } from "../../core/errors.ts";
import { type JsonObject, stringifyExact } from "../../core/json.ts";
import { RUN_CODE } from "../../core/undone.ts";
import { type CallEntry, type Story, turnsOf } from "./story.ts";

/** Lets a later script read an earlier step's result, under the id that it had in the run. */
const EARLIER_RESULTS = `const results = {};
const readResult = async (id) => results[id] ?? globalThis.readResult(id);
const resultOf = (value) =>
  typeof value === "string"
    ? { text: value, get data() { return JSON.parse(value); } }
    : { text: JSON.stringify(value), data: value };
`;

/** The user's own script, or else the model's scripts and calls that succeeded, in their order. */
export function scriptFrom(story: Story): string {
  const own = story.entries.find((entry) => entry.type === "script");
  if (own) return String(own.calls[0]?.args.code);
  const steps = turnsOf(story).flatMap(({ calls }) => calls.flatMap(stepsOf));
  const last = steps.at(-1);
  if (!last)
    throw new ToolhelmError("usage", `Run ${story.runId} made no call that a script could make again.`);
  if (steps.length === 1 && last.tool === RUN_CODE) return codeOf(last);

  const scripts = steps.filter(({ tool }) => tool === RUN_CODE).map(codeOf);
  const isRead = ({ id }: CallEntry) => scripts.some((code) => code.includes(id));
  const lines = steps.map((step) => {
    const isScript = step.tool === RUN_CODE;
    const work = isScript
      ? `await (async () => {\n${codeOf(step)}\n})()`
      : `await call(${JSON.stringify(step.tool)}, ${literal(step.args)})`;
    if (step === last) return isScript ? `return ${work};` : `const last = ${work};\nreturn last.text;`;
    if (!isRead(step)) return `${work};`;
    return `results[${JSON.stringify(step.id)}] = ${isScript ? `resultOf(${work})` : work};`;
  });
  return [...(steps.some(isRead) ? [EARLIER_RESULTS] : []), ...lines].join("\n");
}

/** Of a script that did not finish, the calls that it made stand in its place. */
function stepsOf(call: CallEntry): CallEntry[] {
  if (call.status !== "ok" && call.status !== "skipped") return call.calls.flatMap(stepsOf);
  return call.tool === RUN_CODE || call.tool.includes(".") ? [call] : [];
}

const codeOf = ({ args }: CallEntry) => String(args.code).trimEnd();

/** As a literal, a long number would be rounded, and `__proto__` would be no key. */
function literal(args: JsonObject): string {
  const json = stringifyExact(args);
  const isPlain = json === JSON.stringify(JSON.parse(json)) && !/\d{16}|"__proto__"/.test(json);
  return isPlain ? json : `JSON.parse(${JSON.stringify(json)})`;
}
