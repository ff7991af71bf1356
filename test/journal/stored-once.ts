// What every store must do with a run's equal results.
import { expect } from "vitest";
import { agentWith } from "../support/agent.ts";
import { resultsOf, textOf, use } from "../support/api/vitest.ts";
import { scripted } from "../support/servers/index.ts";

/** Reads one text of a megabyte four times, side by side and after a resume. Gives the run's id. */
export async function readsOneText(store) {
  const big = () => scripted({ tools: { read: () => "0123456789".repeat(100_000) } }).entry;
  const ids = [];
  const script = (body, { turn }) => {
    if (turn === 0) return [use("a__read"), use("b__read"), use("a__read")];
    if (turn === 1) return "Read.";
    if (turn === 2) return use("b__read");
    if (turn === 4) return textOf(resultsOf(body)[0]);
    const code = `let n = 0; for (const id of ${JSON.stringify(ids)}) n += (await readResult(id)).text.length; return n;`;
    return use("run_code", { code });
  };
  const onEvent = (event) => void (event.type === "result" && ids.push(event.id));
  // Two copies would reach the limit.
  const config = { mcpServers: { a: big(), b: big() }, limits: { maxDiskMb: 1.5 } };
  const { agent } = await agentWith(script, config, { store, onEvent });
  const { runId, outcome } = await agent.run("go");
  expect(outcome).toBe("done");
  expect(await agent.resume(runId, "again")).toMatchObject({ outcome: "done", answer: "4000000" });
  const copies = await Promise.all(ids.map((id) => store.getResult(runId, id)));
  expect(copies.filter(Boolean)).toHaveLength(1);
  return runId;
}
