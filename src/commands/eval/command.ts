// Declares `eval` and `replay`. Each one's code loads only when it is used.
import { type Command, Option } from "commander";
import { act, positive, whole, withAgentFlags, withRules } from "../shared/options.ts";

export function declareEvals(program: Command): void {
  withAgentFlags(program.command("eval"))
    .description("score the agent on a suite of cases, each in a fresh copy of its fixture")
    .argument("<suite>", "a suite file, or a folder that holds suite.json")
    .option("--case <pattern>", "run only the cases whose names match")
    .option("--trials <n>", "run each case this many times", whole)
    .option("--concurrency <n>", "how many trials run at once (default: 4)", whole)
    .option("--max-total-cost <dollars>", "never spend more than this on the whole suite", positive)
    .option("--out <file>", "write the results as JSON, which can serve as a baseline")
    .option("--junit <file>", "write the results as JUnit XML")
    .option("--baseline <file>", "compare with results that --out wrote, and fail only on a regression")
    .option("--record", "save the model's replies beside the suite")
    .addOption(new Option("--replay", "use the saved replies: no key, no cost").conflicts("record"))
    .addOption(
      new Option(
        "--batch-api",
        "send the requests by Message Batch: half price, and up to a day a turn",
      ).conflicts(["record", "replay"]),
    )
    .action(act(async ([suite = ""], options) => (await import("./eval.ts")).evaluate(suite, options)));
  withRules(program.command("replay"))
    .description("play a run again from its journal: no key, no cost, no side effects")
    .argument("[run]", 'a run\'s id, "last", or a journal file')
    .option(
      "--live-tools",
      "make the calls on today's servers, under today's rules, up to the first difference",
    )
    .action(
      act(async ([run = "last"], options) => (await import("../replay/replay.ts")).replay(run, options)),
    );
}
