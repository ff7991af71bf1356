// Masks private keys, well-known tokens and passwords in what the model is shown. The host refuses to send a mark back.
import { rules } from "@secretlint/secretlint-rule-preset-recommend";

export interface Secret {
  start: number;
  end: number;
  kind: string;
}

const KEY_START = /-----BEGIN [A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)?-----/g;
const KEY_END = /-----END [A-Z\d ]{0,30}PRIVATE KEY/;
const MOST_KEY_LENGTH = 64 * 1024;
/** Common shapes that secretlint has no rule for. */
const MORE_TOKENS = { stripe: /\b[rs]k_live_[A-Za-z\d]{20,250}/g, google: /\bAIza[\w-]{35}(?![\w-])/g };
const LABEL = "(?:password|passwd|secret|(?:secret|api)[_-]?key|(?:access|auth|api|refresh)[_-]?token)";
const VALUE = String.raw`[^\s"'\x60\\$<>()[\]{}]{8,200}`;
/** Values that only their names give away: in quotes, as a shell's variable, and alone on a line of YAML or INI. */
const LABELLED = [
  new RegExp(String.raw`${LABEL}["']?[ \t]{0,40}[=:][ \t]{0,40}["'](${VALUE})["']`, "dgi"),
  new RegExp(
    String.raw`(?:PASSWORD|SECRET|_(?:PASS|PWD|TOKEN|API_KEY|SECRET_KEY))=["']?(${VALUE})(?=[\s"']|$)`,
    "dg",
  ),
  new RegExp(
    String.raw`${LABEL}[ \t]{0,40}[=:][ \t]{0,40}([A-Za-z\d!#%&*+/=@^~-]{8,200})[ \t]{0,40}$`,
    "dgim",
  ),
];
/** A digit inside it tells a secret from a placeholder or a name in code. A path only says where one is. */
const looksMadeUp = (value: string) => /\d\D/.test(value) && !/^[~.]{0,2}\//.test(value);
const AWS_KEY_ID = /^(AKIA\w+|ASIA(?=.*\d)[A-Z2-7]+)$/;
/** Keys are found here, also when indented or cut. No comment in a file may switch masking off. */
const UNUSED_RULES = /privatekey|filter-comments/;

let reported: { kind: string; range: readonly [number, number]; data: Record<string, unknown> }[] = [];
const scanners = rules
  .filter(({ meta }) => !UNUSED_RULES.test(meta.id))
  .map((rule) => {
    const kind = rule.meta.id.replace(/.*-rule-/, "");
    const context = {
      createTranslator: () => (_id: string, data: unknown) => data,
      report: ({ message, range }: { message: Record<string, unknown>; range: [number, number] }) =>
        reported.push({ kind, range, data: message }),
    };
    return rule.create(context as never, { enableIDScanRule: true });
  });

/** In order, and apart. None holds a line end, so masking moves no line. */
export function secretsIn(text: string): Secret[] {
  const apart: Secret[] = [];
  for (const secret of [...keysIn(text), ...tokensIn(text), ...labelledIn(text)].sort(
    (a, b) => a.start - b.start,
  )) {
    const last = apart.at(-1);
    if (last && secret.start < last.end) last.end = Math.max(last.end, secret.end);
    else apart.push(secret);
  }
  return apart;
}

export function masked(text: string): string {
  let [shown, at] = ["", 0];
  for (const { start, end, kind } of secretsIn(text)) {
    shown += `${text.slice(at, start)}[toolhelm-redacted:${kind}]`;
    at = end;
  }
  return shown + text.slice(at);
}

/** Joins blocks where a key runs from one into the next, so that each can be masked by itself. */
export async function* withWholeKeys(blocks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let open: Buffer | undefined;
  for await (const next of blocks) {
    const block = open ? Buffer.concat([open, next]) : next;
    const begin = block.lastIndexOf("-----BEGIN ");
    const unfinished =
      begin >= 0 && block.length - begin < MOST_KEY_LENGTH && !block.includes("-----END ", begin);
    const cut = unfinished ? block.lastIndexOf(10, begin) + 1 : block.length;
    open = unfinished ? block.subarray(cut) : undefined;
    if (cut > 0) yield block.subarray(0, cut);
  }
  if (open) yield open;
}

function* keysIn(text: string): Generator<Secret> {
  const starts = [...text.matchAll(KEY_START)];
  for (const [n, { index, 0: header }] of starts.entries()) {
    const from = index + header.length;
    const rest = text.slice(from, Math.min(from + MOST_KEY_LENGTH, starts[n + 1]?.index ?? text.length));
    const end = rest.search(KEY_END);
    // A key that was cut short goes on for as long as the text looks like one.
    const body =
      end >= 0 ? rest.slice(0, end) : (/^(?:(?:\s|\\[rn])*[A-Za-z\d+/=]{16,})*/.exec(rest)?.[0] ?? "");
    // Code and prose also name these lines, with no key between them.
    const looksRandom = (body.match(/[A-Za-z\d+/]{20,}/g) ?? []).some(
      (run) => run.length >= 40 || /\d/.test(run),
    );
    if (!looksRandom && !/^[A-Za-z\d+/=]{16,}$/.test(body.replace(/[\r\n]|\\n/g, ""))) continue;
    for (const { index: at, 0: line } of body.matchAll(/\S(?:.*\S)?/g))
      yield { start: from + at, end: from + at + line.length, kind: "private-key" };
  }
}

function* labelledIn(text: string): Generator<Secret> {
  for (const pattern of LABELLED)
    for (const { indices, 1: value = "" } of text.matchAll(pattern)) {
      const [start, end] = indices?.[1] ?? [0, 0];
      if (looksMadeUp(value)) yield { start, end, kind: "secret" };
    }
}

function* tokensIn(text: string): Generator<Secret> {
  reported = [];
  for (const scanner of scanners) scanner.file?.({ content: text, ext: "" } as never);
  for (const { kind, range, data } of reported.splice(0)) {
    const value = String(data.KEY ?? data.TOKEN ?? data.ID ?? data.URL ?? data.URI ?? data.CREDENTIAL ?? "");
    // That rule also reports account numbers, and words such as ASIAPACIFICREGION001.
    if (kind === "aws" && data.ID && !AWS_KEY_ID.test(value)) continue;
    // Some rules' ranges start at the label before the value.
    const found = value ? text.indexOf(value, range[0]) : -1;
    const [start, end] = found < 0 ? range : [found, found + value.length];
    const [, login, password] = /^([^@/]*\/\/[^:/]*:)([^@]+)@/.exec(text.slice(start, end)) ?? [];
    if (!login || !password) yield { start, end, kind };
    else yield { start: start + login.length, end: start + login.length + password.length, kind: "password" };
  }
  for (const [kind, pattern] of Object.entries(MORE_TOKENS))
    for (const { index, 0: token } of text.matchAll(pattern))
      yield { start: index, end: index + token.length, kind };
}
