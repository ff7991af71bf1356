// Puts approvals and servers' questions to the person at the terminal.

import { confirm, log, multiselect, select, text, updateSettings } from "@clack/prompts";
import { wrapAnsi } from "fast-wrap-ansi";
import { parseJson } from "../bridge/foreign-json.ts";
import { checkValue } from "../bridge/validate.ts";
import type { Approval, ApprovalRequest } from "../core/events.ts";
import { ExactNumber } from "../core/exact-number.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { clip, realName } from "../core/text.ts";
import type { Answer, Question } from "../mcp/types.ts";
import { openInBrowser } from "./browser.ts";
import { choose, type Keys } from "./choose.ts";
import { oneLine, revealed, safe } from "./print.ts";
import { describePending, isCut } from "./report.ts";

type Value = NonNullable<Answer["content"]>[string];
const output = process.stderr;

/** Wraps the text inside the prompt's margin, so that none of it can pass for the prompt itself. */
function tell(level: "info" | "warn" | "error", words: string): void {
  // Otherwise Ctrl-D closes the prompt's input and leaves it waiting.
  updateSettings({ aliases: { "\x04": "cancel" } });
  const width = Math.max(10, (output.columns || 80) - 3);
  const lines = safe(words).replaceAll("\t", "    ").split("\n");
  log[level](lines.map((line) => wrapped(line, width)).join("\n"), { output });
}

/** The rest of a quoted line keeps its gutter, with a mark, so that it cannot pass for a line of its own. */
function wrapped(line: string, width: number): string {
  const [gutter = ""] = /^ +│ /.exec(line) ?? [];
  const rows = wrapAnsi(line.slice(gutter.length), width - gutter.length, { hard: true, trim: false });
  return gutter + rows.replaceAll("\n", `\n${gutter.replace(/ $/, "↪")}`);
}

/** Undefined if the person pressed Ctrl-C or Escape. */
export async function askApproval(
  call: ApprovalRequest,
  keys: Keys,
  whole = false,
): Promise<Approval | undefined> {
  tell("warn", describePending(call, whole));
  const options: ["no" | "view" | "once" | "run" | "always", string][] = [["no", "No"]];
  if (!whole && isCut(call)) options.push(["view", "Show the arguments in full"]);
  options.push(["once", "Yes, once"], ["run", "Yes, this tool for the rest of this run"]);
  if (call.canRemember) options.push(["always", "Yes, this tool always, until it changes"]);
  const message = `Allow ${revealed(oneLine(clip(realName(call), 200)))}?`;
  const choice = await choose(message, options, keys, "Type to tell the model why not");
  if (choice?.value === "view") return askApproval(call, keys, true);
  return choice?.value === "no" ? { deny: choice.typed } : choice?.value;
}

export async function askQuestion(question: Question, keys: Keys): Promise<Answer> {
  tell("info", `The server "${question.server}" asks:\n${clip(question.message, 4000)}`);
  if (question.mode === "url") return askToOpen(question.url, keys);
  const fields = Object.entries(isObject(question.schema.properties) ? question.schema.properties : {});
  const required = Array.isArray(question.schema.required) ? question.schema.required : [];
  const content = new Map<string, Value>();
  for (let filled = fields.length === 0; ; filled = true) {
    const options: ["fill" | Answer["action"], string][] = [["decline", "Decline"]];
    if (filled) options.push(["accept", "Send"]);
    if (fields.length > 0) options.push(["fill", filled ? "Change my answers" : "Answer"]);
    options.push(["cancel", "Cancel"]);
    const choice = (await choose(filled ? "Send this?" : "Answer it?", options, keys))?.value ?? "cancel";
    if (choice !== "fill")
      return { action: choice, ...(choice === "accept" && { content: Object.fromEntries(content) }) };
    for (const [name, schema] of fields) {
      const field = isObject(schema) ? schema : {};
      const value = await askField(
        name,
        field,
        required.includes(name),
        content.get(name) ?? field.default,
        keys,
      );
      if (typeof value === "symbol") return { action: "cancel" };
      if (value === undefined) content.delete(name);
      else content.set(name, value);
    }
  }
}

async function askToOpen(url: string, keys: Keys): Promise<Answer> {
  const { hostname, protocol, href } = URL.parse(url) ?? {};
  if (!href || !hostname || (protocol !== "https:" && protocol !== "http:")) {
    tell("error", `That is not a web address, so it is declined: ${url}`);
    return { action: "decline" };
  }
  const lookalike = hostname.includes("xn--")
    ? "\nIts name has non-Latin letters, and may imitate another site."
    : "";
  // The address is not wrapped, so that it can be copied.
  log.message(href, { output });
  tell("warn", `This page is on ${hostname}.${lookalike}`);
  const open = await agrees("Open it in your browser?", keys);
  if (!open) return { action: open === undefined ? "cancel" : "decline" };
  openInBrowser(href);
  return { action: (await agrees("Finished on that page?", keys)) ? "accept" : "cancel" };
}

/** Undefined if the person cancelled. */
async function agrees(message: string, keys: Keys): Promise<boolean | undefined> {
  const choice = await choose(
    message,
    [
      ["no", "No"],
      ["yes", "Yes"],
    ],
    keys,
  );
  return choice && choice.value === "yes";
}

/** Asks until the value fits. A symbol means that the person cancelled. */
async function askField(name: string, field: JsonObject, required: boolean, initial: unknown, keys: Keys) {
  const about = field.description ? `: ${field.description}` : "";
  const common = {
    message: oneLine(clip(`${field.title ?? name}${required ? "" : " (optional)"}${about}`, 500)),
    output,
    ...keys,
  };
  const options = choicesOf(isObject(field.items) ? field.items : field);
  for (let start = initial; ; ) {
    let value: Value | symbol | undefined;
    if (field.type === "boolean") value = await confirm({ ...common, initialValue: start === true });
    else if (options.length > 0 && field.type === "array") {
      value = await multiselect({
        ...common,
        options,
        required: false,
        initialValues: options.map((one) => one.value).filter((one) => [start].flat().includes(one)),
      });
    } else if (options.length > 0) {
      const all = required ? options : [...options, { value: "", label: "(none)" }];
      value = await select({ ...common, options: all, initialValue: start as string | undefined });
    } else value = await text({ ...common, initialValue: oneLine(String(start ?? "")) });

    if (typeof value === "symbol") return value;
    const blank = String(value ?? "").trim() === "" && !(required && Array.isArray(value));
    if (blank && !required) return undefined;
    const isNumber = (field.type === "number" || field.type === "integer") && Number.isFinite(Number(value));
    const long = isNumber && parseJson(String(value)) instanceof ExactNumber;
    if (isNumber && !long) value = Number(value);
    const problem = blank
      ? "This one is required."
      : long
        ? "A form cannot send a number with so many digits."
        : await misfit(field, value);
    if (!problem) return value;
    tell("error", problem);
    start = blank ? undefined : value;
  }
}

const FORMATS = new Map([
  ["email", "an email address"],
  ["uri", "an address such as https://example.com"],
  ["date", "a date such as 2030-01-31"],
  ["date-time", "a time such as 2030-01-31T09:00:00Z"],
]);

async function misfit(field: JsonObject, value: unknown): Promise<string | undefined> {
  if (typeof value === "string") {
    if (field.type === "number" || field.type === "integer") return "Give a number, such as 12.";
    const name = String(field.format);
    const { format } = await import("@cfworker/json-schema");
    if (FORMATS.has(name) && format[name]?.(value) === false) return `Give ${FORMATS.get(name)}.`;
  }
  if (field.type === "integer" && !Number.isInteger(value)) return "Give a whole number.";
  return (await checkValue(field, value))?.replace(/^#\S*: /gm, "");
}

function choicesOf(field: JsonObject): { value: string; label: string }[] {
  const titled = [field.oneOf, field.anyOf].flat().filter(isObject);
  const names = Array.isArray(field.enumNames) ? field.enumNames : [];
  const plain = Array.isArray(field.enum)
    ? field.enum.map((value, i) => ({ const: value, title: names[i] }))
    : [];
  return [...titled, ...plain].map((one) => ({
    value: String(one.const),
    label: oneLine(String(one.title ?? one.const)),
  }));
}
