// The demo's stand-in for Claude: a fixed plan, whose every step is worked out from the real results so far.
import type { ContentBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { type Message, textOf } from "../core/blocks.ts";
import type { JsonObject } from "../core/json.ts";
import { NO_USAGE } from "../core/state.ts";
import { firstLine } from "../core/text.ts";
import type { Model } from "../model/model.ts";

interface Done {
  input: JsonObject;
  text: string;
  failed: boolean;
}

type Step = (rounds: Done[][]) => [tool: string, input: JsonObject][];

const PLAN: Step[] = [
  () => [["files__list", { path: "." }]],
  ([listed]) => [
    ...(listed?.[0]?.text.split("\n") ?? []).map((line): ReturnType<Step>[number] => [
      "files__read",
      { path: line.split("\t")[0] },
    ]),
    // This one must fail, to show an error going back to the model.
    ["files__read", { path: "../outside.txt" }],
  ],
  ([, reads = []]) =>
    reads
      .filter((read) => !read.failed)
      .map(({ input, text }) => [
        "files__move",
        { from: input.path, to: `${/\w+/.exec(text)?.[0].toLowerCase()}s/${input.path}` },
      ]),
  () => [["memory__remember", { text: "Files here are sorted into folders by the first word inside them." }]],
  () => [["files__list", { path: ".", glob: "*.*" }]],
];

export const demoModel: Model = {
  async send({ messages }) {
    const rounds = roundsOf(messages);
    const calls = PLAN[rounds.length]?.(rounds);
    const content: ContentBlockParam[] = calls
      ? calls.map(([name, input], i) => ({ type: "tool_use", id: `demo_${rounds.length}_${i}`, name, input }))
      : [{ type: "text", text: answer(rounds) }];
    return { reply: { content, stop: calls ? "tool_use" : "end_turn" }, usage: NO_USAGE };
  },
};

function answer(rounds: Done[][]): string {
  const moved = rounds[2]?.filter((move) => !move.failed).length;
  const files =
    rounds
      .at(-1)?.[0]
      ?.text.split("\n")
      .map((line) => `- ${line.split("\t")[0]}`) ?? [];
  const errors = rounds
    .flat()
    .flatMap((call) => (call.failed ? `One call was refused: ${firstLine(call.text)}` : []));
  return [`I moved ${moved} files into folders by what they hold:`, ...files, ...errors].join("\n");
}

function roundsOf(messages: Message[]): Done[][] {
  const inputs = new Map(
    messages.flatMap(({ content }) =>
      content.filter((b) => b.type === "tool_use").map((b) => [b.id, b.input]),
    ),
  );
  return messages
    .map(({ content }) => content.filter((block) => block.type === "tool_result"))
    .filter((results) => results.length > 0)
    .map((results) =>
      results.map(({ tool_use_id, content, is_error }) => ({
        input: inputs.get(tool_use_id) as JsonObject,
        text: Array.isArray(content) ? textOf(content) : "",
        failed: is_error === true,
      })),
    );
}
