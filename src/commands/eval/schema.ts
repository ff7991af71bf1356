// The suite format, each setting explained where it is declared.
import { isAbsolute } from "node:path";
import * as z from "zod";
import type { Path, Report } from "../../config/document.ts";
import { parseRule } from "../../config/rule-syntax.ts";
import { TYPE_WORDS } from "../../config/validate.ts";
import { messageOf } from "../../core/errors.ts";
import { didYouMean } from "../../core/text.ts";

export const MOST_TRIALS = 1000;

/** Refuses unknown keys. The message lists the known ones, for `explain` to choose from. */
function object<Shape extends z.ZodRawShape>(shape: Shape) {
  const known = Object.keys(shape).join(", ");
  return z.strictObject(shape, { error: ({ code }) => (code === "unrecognized_keys" ? known : undefined) });
}

/** One item may stand for a list of one. An empty list would assert nothing. */
function list<Item extends z.ZodType>(item: Item) {
  return z.preprocess((value) => (Array.isArray(value) ? value : [value]), z.array(item).min(1));
}

/** Text that `parse` takes without throwing. */
function parsed(parse: (text: string) => unknown) {
  return text.superRefine((value, context) => {
    try {
      parse(value);
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error) });
    }
  });
}

const text = z.string().regex(/\S/, "It cannot be empty.");
const count = z.int().min(0);
const trials = z.int().min(1).max(MOST_TRIALS);
const regex = parsed((source) => new RegExp(source));
const notEmpty = (value: object) => Object.keys(value).length > 0;
const NOTHING = {
  message: "It asserts nothing. Add an assertion.",
  when: ({ issues }: z.core.ParsePayload) => issues.length === 0,
};
const inside = text
  .refine((path) => !isAbsolute(path) && !/(^|\/)\.\.(\/|$)|\\/.test(path), {
    message: "Give a path inside the fixture, with / between folders and no `..`.",
  })
  .transform((path) => path.replace(/^(\.\/)+|\/+$/g, ""));

const textChecks = {
  equals: z.string().optional().describe("The whole text, ignoring white space at its ends."),
  contains: list(text).optional().describe("Each must occur, in any letter case."),
  notContains: list(text).optional(),
  matches: list(regex).optional().describe("Regular expressions, in which ^ and $ match at each line."),
};

const call = z.preprocess(
  (value) => (typeof value === "string" ? { tool: value } : value),
  object({
    tool: text.describe("server.tool, in which * matches any characters."),
    args: z
      .record(z.string(), z.unknown())
      .optional()
      .describe("Arguments that are left out may be anything."),
    times: count.min(1).optional().describe("Exactly this often. The default is at least once."),
    status: z.enum(["ok", "error", "invalid", "denied", "skipped", "pending"]).optional(),
  }),
);

const file = z.preprocess(
  (value) => (typeof value === "boolean" ? { exists: value } : value),
  object({
    exists: z.boolean().optional(),
    sameAs: inside.optional().describe("Has the bytes of this file of the original fixture."),
    ...textChecks,
  })
    .refine(notEmpty, NOTHING)
    .refine(
      (checks) => checks.exists !== false || Object.keys(checks).length === 1,
      "A file that does not exist has nothing else to check.",
    ),
);

const expectation = object({
  outcome: z
    .enum(["done", "limit", "paused", "refused", "incomplete"])
    .optional()
    .describe("The default is done."),
  answer: object(textChecks).refine(notEmpty, NOTHING).optional(),
  called: list(call).optional().describe("Only calls that succeeded count, unless status says otherwise."),
  notCalled: list(call).optional().describe("Every attempt counts, even one that was denied."),
  files: z.record(inside, file).refine(notEmpty, NOTHING).optional().describe("By path or glob."),
  unchanged: list(inside)
    .optional()
    .describe("Paths or globs in which nothing is added, changed or removed."),
  maxTurns: count.min(1).optional(),
  maxCostUsd: z.number().min(0).optional(),
  command: list(text).optional().describe("A shell line, or a program and its arguments. It must exit 0."),
}).refine(notEmpty, NOTHING);

/** Set for the suite, or for one case. */
const inherited = {
  fixture: text
    .optional()
    .describe("The folder that each trial gets a copy of. The default is an empty one."),
  trials: trials.optional(),
  minPassRate: z
    .number()
    .gt(0)
    .max(1)
    .optional()
    .describe("The share of trials that must pass. The default is 1."),
  allow: list(parsed(parseRule)).optional().describe("Rules, as --allow takes them."),
  deny: list(parsed(parseRule)).optional(),
  commandSeconds: z.number().gt(0).max(86_400).optional().describe("The default is 60."),
};

const evalCase = object({
  name: text.max(100),
  task: text,
  input: text.optional().describe("Attached to the task, as piped input is."),
  memory: list(text).optional().describe("Notes that the memory server holds at the start."),
  ...inherited,
  expect: expectation,
});

export const suiteSchema = object({
  config: text.optional().describe("The agent. --config takes its place."),
  ...inherited,
  maxTotalCostUsd: z.number().gt(0).optional(),
  outside: list(text).optional().describe("Real paths that the servers may be given."),
  ignore: list(regex).optional().describe("Text that may differ from a recording's."),
  cases: z.array(evalCase).min(1),
});

export type SuiteSettings = z.output<typeof suiteSchema>;
export type Expectation = z.output<typeof expectation>;
export type CallCheck = z.output<typeof call>;
export type FileCheck = z.output<typeof file>;
export type TextCheck = NonNullable<Expectation["answer"]>;

export function explain(issue: z.core.$ZodIssue, report: Report): void {
  const at = issue.path as Path;
  switch (issue.code) {
    case "unrecognized_keys":
      for (const key of issue.keys) {
        const hint = didYouMean(key, issue.message.split(", ")) || ` The keys here are ${issue.message}.`;
        report([...at, key], `Unknown key.${hint}`, true);
      }
      break;
    case "invalid_type": {
      const wanted = TYPE_WORDS[issue.expected] ?? issue.expected;
      const example =
        at.at(-1) === "answer" || at.at(-2) === "files" ? ', such as { "contains": "text" }' : "";
      report(at, `${issue.input === undefined ? "It is missing. Give" : "It must be"} ${wanted}${example}.`);
      break;
    }
    case "invalid_value":
      report(at, `It must be one of ${issue.values.join(", ")}.`);
      break;
    case "invalid_key":
      report(at, issue.issues[0]?.message ?? issue.message, true);
      break;
    case "too_small": {
      const bound = `${issue.inclusive ? "at least" : "more than"} ${issue.minimum}`;
      report(at, issue.origin === "array" ? "It cannot be empty." : `It must be ${bound}.`);
      break;
    }
    case "too_big":
      report(at, `It must be at most ${issue.maximum}${issue.origin === "string" ? " characters" : ""}.`);
      break;
    default:
      report(at, issue.message);
  }
}
