// Puts approvals and servers' questions to the person at the terminal.
import { confirm, isCancel, log, multiselect, select, text } from "@clack/prompts";
import { checkValue } from "../bridge/validate.ts";
import type { Approval, ApprovalRequest } from "../core/events.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { realName } from "../core/text.ts";
import type { Answer, Question } from "../mcp/types.ts";
import { openInBrowser } from "./browser.ts";
import { describePending } from "./report.ts";
import { oneLine, safe } from "./terminal.ts";

type Value = NonNullable<Answer["content"]>[string];
const output = process.stderr;

/** Undefined if the person pressed Ctrl-C or Escape. */
export async function askApproval(call: ApprovalRequest, signal: AbortSignal): Promise<Approval | undefined> {
  log.warn(safe(describePending(call)), { output });
  const choice = await select<"once" | "run" | "always" | "no">({
    message: `Allow ${oneLine(realName(call))}?`,
    options: [
      { value: "once", label: "Yes, once" },
      { value: "run", label: "Yes, this tool for the rest of this run" },
      ...(call.canRemember
        ? [{ value: "always" as const, label: "Yes, this tool always", hint: "until it changes" }]
        : []),
      { value: "no", label: "No" },
    ],
    output,
    signal,
  });
  if (isCancel(choice)) return undefined;
  if (choice !== "no") return choice;
  const reason = await text({ message: "Tell the model why (optional)", output, signal });
  return isCancel(reason) ? undefined : { deny: reason ?? "" };
}

export async function askQuestion(question: Question, signal: AbortSignal): Promise<Answer> {
  log.info(safe(`The server "${question.server}" asks:\n${question.message}`), { output });
  if (question.mode === "url") return askToOpen(question.url, signal);
  const fields = Object.entries(isObject(question.schema.properties) ? question.schema.properties : {});
  const required = Array.isArray(question.schema.required) ? question.schema.required : [];
  const content: NonNullable<Answer["content"]> = {};
  for (let filled = fields.length === 0; ; filled = true) {
    const choice = await select<"fill" | Answer["action"]>({
      message: filled ? "Send this?" : "Answer it?",
      options: [
        ...(filled ? [{ value: "accept" as const, label: "Send" }] : []),
        ...(fields.length > 0
          ? [{ value: "fill" as const, label: filled ? "Change my answers" : "Answer" }]
          : []),
        { value: "decline", label: "Decline" },
        { value: "cancel", label: "Cancel" },
      ],
      output,
      signal,
    });
    if (isCancel(choice)) return { action: "cancel" };
    if (choice !== "fill") return { action: choice, ...(choice === "accept" && { content }) };
    for (const [name, schema] of fields) {
      const field = isObject(schema) ? schema : {};
      const value = await askField(
        name,
        field,
        required.includes(name),
        content[name] ?? field.default,
        signal,
      );
      if (typeof value === "symbol") return { action: "cancel" };
      if (value === undefined) delete content[name];
      else content[name] = value;
    }
  }
}

async function askToOpen(url: string, signal: AbortSignal): Promise<Answer> {
  const { hostname, protocol, href } = URL.parse(url) ?? {};
  if (!href || !hostname || (protocol !== "https:" && protocol !== "http:")) {
    log.error(safe(`That is not a web address, so it is declined: ${url}`), { output });
    return { action: "decline" };
  }
  const lookalike = hostname.includes("xn--")
    ? "\nIts name has non-Latin letters, and may imitate another site."
    : "";
  log.warn(safe(`${href}\nThis page is on ${hostname}.${lookalike}`), { output });
  const open = await confirm({ message: "Open it in your browser?", initialValue: false, output, signal });
  if (open !== true) return { action: isCancel(open) ? "cancel" : "decline" };
  openInBrowser(href);
  const done = await confirm({ message: "Finished on that page?", output, signal });
  return { action: done === true ? "accept" : "cancel" };
}

/** Asks until the value fits. A symbol means that the person cancelled. */
async function askField(
  name: string,
  field: JsonObject,
  required: boolean,
  initial: unknown,
  signal: AbortSignal,
) {
  const about = field.description ? `: ${field.description}` : "";
  const common = {
    message: oneLine(`${field.title ?? name}${required ? "" : " (optional)"}${about}`),
    output,
    signal,
  };
  const options = choicesOf(isObject(field.items) ? field.items : field);
  for (;;) {
    let value: Value | symbol | undefined;
    if (field.type === "boolean") value = await confirm({ ...common, initialValue: initial === true });
    else if (options.length > 0 && field.type === "array") {
      value = await multiselect({
        ...common,
        options,
        required: false,
        initialValues: Array.isArray(initial) ? initial : [],
      });
    } else if (options.length > 0) {
      const all = required ? options : [...options, { value: "", label: "(none)" }];
      value = await select({ ...common, options: all, initialValue: initial as string | undefined });
    } else value = await text({ ...common, initialValue: safe(String(initial ?? "")) });

    if (typeof value === "symbol") return value;
    const blank = value === "" || value === undefined;
    if (blank && !required) return undefined;
    if ((field.type === "number" || field.type === "integer") && Number.isFinite(Number(value)))
      value = Number(value);
    const problem = blank ? "This one is required." : await checkValue(field, value);
    if (!problem) return value;
    log.error(safe(problem), { output });
  }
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
