// Lets a command of the user's judge a trial. The answer reaches it as data, and is never part of its line.
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import spawn from "cross-spawn";
import { isFile } from "../../../config/code.ts";
import { messageOf } from "../../../core/errors.ts";
import { plural } from "../../../core/text.ts";
import { serverEnvironment } from "../../../mcp/stdio/environment.ts";
import { ProcessTree } from "../../../mcp/stdio/process-tree.ts";
import { Tail } from "../../../mcp/stdio/tail.ts";
import { unlessAborted } from "../../../platform/abort.ts";
import type { Case, Suite } from "../suite.ts";
import { takeSnapshot, type Workspace } from "../workspace.ts";

/** Throws if the command cannot be started, which says nothing of the agent. */
export async function checkCommand(
  { expect: { command }, commandSeconds }: Case,
  suite: Suite,
  workspace: Workspace,
  answer: string,
  signal: AbortSignal,
): Promise<string[]> {
  if (!command) return [];
  const { root, project, journal, resumable } = workspace;
  if (resumable) await takeSnapshot(workspace);
  const answerFile = join(root, "answer.txt");
  writeFileSync(answerFile, answer);
  // A script beside the suite is out of the agent's reach, so it wins over one in the copy.
  const beside = (word: string) =>
    /^\.\.?\//.test(word) && isFile(resolve(suite.dir, word)) ? resolve(suite.dir, word) : word;
  const [program = "", ...args] = command.map(beside);
  const child = spawn(program, args, {
    cwd: project,
    shell: args.length === 0 && !(program !== command[0] && isFile(program)),
    // It may run code that the agent wrote, so it gets no more of the environment than a server does.
    env: serverEnvironment({
      TOOLHELM_ANSWER_FILE: answerFile,
      TOOLHELM_JOURNAL: journal,
      TOOLHELM_SUITE_DIR: suite.dir,
    }),
    detached: process.platform !== "win32",
    windowsHide: true,
  }) as ChildProcessWithoutNullStreams;
  const tree = child.pid === undefined ? undefined : new ProcessTree(child.pid);
  const output = new Tail();
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding("utf8").on("data", (text) => output.write(text));
  // A command need not read its input.
  child.stdin.on("error", () => {}).end(answer);
  const closed = new Promise((done) => child.on("close", done));

  const shown = command.join(" ");
  const late = AbortSignal.timeout(Math.ceil(commandSeconds * 1000));
  const exit = await unlessAborted(once(child, "exit"), AbortSignal.any([signal, late])).catch((error) => {
    throw new Error(`Cannot start the command ${shown}: ${messageOf(error)}.`);
  });
  tree?.takeCensus();
  await tree?.end();
  if (exit?.[0] === 0) return [];
  await unlessAborted(closed, AbortSignal.timeout(200));
  const how = exit
    ? `exited with ${exit[0] ?? exit[1]}`
    : `was stopped after ${plural(commandSeconds, "second")}${late.aborted ? " (commandSeconds)" : ""}`;
  return [[`The command ${shown} ${how}.`, ...output.lines()].join("\n")];
}
