// The results as JUnit XML: a test for each case, which fails when the case makes the command fail.
import { isRegression } from "./baseline.ts";
import type { CaseResult, Results } from "./results.ts";
import { changeText, problemsOf } from "./table.ts";

type Mark = "failure" | "error" | "skipped" | "system-out";

interface Test {
  name: string;
  seconds: number;
  mark?: Mark;
  message: string;
  details: string;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: XML cannot hold them, even as references
const FORBIDDEN = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]/g;
const ENTITIES: Record<string, string> = {
  "&": "&amp;",
  "<": "&lt;",
  ">": "&gt;",
  '"': "&quot;",
  "\r": "&#13;",
};

function xml(text: string): string {
  return text
    .toWellFormed()
    .replace(FORBIDDEN, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .replace(/[&<>"\r]/g, (character) => ENTITIES[character] ?? "");
}

function markOf({ failing, trials }: CaseResult): Mark | undefined {
  const has = (status: string) => trials.some((trial) => trial.status === status);
  if (failing) return "failure";
  if (has("error")) return "error";
  if (has("skipped")) return "skipped";
  return has("fail") ? "system-out" : undefined;
}

export function junit({ suite, cases, baseline }: Results): string {
  const tests = cases.map((one): Test => {
    const change = baseline?.cases.find(({ name }) => name === one.name);
    return {
      name: one.name,
      seconds: one.trials.reduce((sum, { seconds }) => sum + seconds, 0),
      mark: markOf(one),
      message: `${one.passed} of ${one.trials.length} trials passed${change ? `; ${changeText(change)}` : ""}`,
      details: problemsOf(one).join("\n"),
    };
  });
  if (baseline && isRegression(baseline.overall)) {
    const message = changeText(baseline.overall);
    tests.push({ name: "all cases against the baseline", seconds: 0, mark: "failure", message, details: "" });
  }
  const count = (mark: Mark) => tests.filter((test) => test.mark === mark).length;
  const time = tests.reduce((sum, { seconds }) => sum + seconds, 0).toFixed(3);
  const totals = `name="${xml(suite)}" tests="${tests.length}" failures="${count("failure")}" errors="${count("error")}" skipped="${count("skipped")}" time="${time}"`;
  const lines = tests.map(({ name, seconds, mark, message, details }) => {
    const attribute = mark === "system-out" ? "" : ` message="${xml(message)}"`;
    const inner = mark ? `<${mark}${attribute}>${xml(details)}</${mark}>` : "";
    return `    <testcase classname="${xml(suite)}" name="${xml(name)}" time="${seconds.toFixed(3)}">${inner}</testcase>`;
  });
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites ${totals}>`,
    `  <testsuite ${totals}>`,
    ...lines,
    "  </testsuite>",
    "</testsuites>\n",
  ].join("\n");
}
