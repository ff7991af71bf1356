// Kills runs at random moments, resumes them, and checks that nothing was lost or repeated.
import assert from "node:assert/strict";
import { readFileSync, truncateSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { resultsOf, startApi, textOf, use } from "./api/index.ts";
import { project } from "./cli.ts";
import { scriptedHttp } from "./servers/index.ts";

const TURNS = 8;

/** Each kill waits for the nth thing that the API or the server sees, and then a little longer. */
export async function killAndResume(kills, seed) {
  const plan = fc.sample(
    fc.record({
      after: fc.integer({ min: 1, max: 14 }),
      ms: fc.integer({ min: 0, max: 12 }),
      tear: fc.boolean(),
    }),
    { seed, numRuns: kills },
  );
  const tally = { kills: 0, runs: 0, unknown: 0 };
  let onActivity = () => {};
  const server = await scriptedHttp({
    tools: {
      write: async ({ key }) => {
        await onActivity();
        await sleep(3);
        return `wrote ${key}`;
      },
    },
  });
  const api = await startApi((body, { turn }) => {
    onActivity();
    const key = (n) => `${body.messages[0].content[0].text}.${turn}.${n}`;
    if (turn === 3)
      return use("run_code", {
        code: `for (const n of [1, 2]) await call("s.write", { key: "${key("")}" + n });`,
      });
    return turn < TURNS ? [1, 2].map((n) => use("s__write", { key: key(n) })) : "done";
  });
  const { start, facts, journalPath } = project({ mcpServers: { s: server.entry } }, { api });

  while (tally.kills < kills) {
    const task = `run${tally.runs++}`;
    let args = ["run", task, "--allow", "s.write", "--max-turns", "20"];
    const recorded = new Map();
    for (;;) {
      const { child, done } = start([...args, "--json"]);
      const kill = plan[tally.kills];
      let seen = 0;
      onActivity = () => {
        if (++seen !== kill?.after) return;
        setTimeout(() => child.kill("SIGKILL"), kill.ms);
        // Some calls outlast the kill, however busy the machine is.
        return kill.ms % 2 === 0 && done;
      };
      const result = await done;
      for (const fact of facts())
        if (fact.type === "result" && !fact.parent) recorded.set(fact.id, fact.content[0].text);
      if (result.signal !== "SIGKILL") {
        // The scripted model never checks on a call that a kill cut off, nor repeats one that was held back.
        const { unknown, not_started } = result.json.callsByStatus;
        const unchecked = (unknown || not_started) && result.json.cause === "call_not_made";
        assert.equal(result.code, unchecked ? 6 : 0, result.stderr);
        assert.equal(result.json.turns, TURNS + 1);
        break;
      }
      tally.kills++;
      // A kill can tear a line that was never acknowledged. Make that common.
      if (kill.tear) truncateSync(journalPath(), readFileSync(journalPath()).length + 9);
      args = ["resume", "last"];
    }

    const writes = server
      .calls()
      .map((call) => call.arguments.key)
      .filter((key) => key.startsWith(`${task}.`));
    assert.equal(new Set(writes).size, writes.length, `a write was repeated: ${writes}`);
    const { messages } = api.requests.splice(0).at(-1);
    const calls = messages.flatMap(({ content }) => content.filter((block) => block.type === "tool_use"));
    const results = messages.flatMap((message) => resultsOf({ messages: [message] }));
    assert.equal(results.length, 2 * TURNS - 1);
    for (const [i, result] of results.entries()) {
      const [text, { key }] = [textOf(result), calls[i].input];
      assert.ok(text.startsWith(recorded.get(result.tool_use_id)), `a result was lost: ${text}`);
      if (text.includes("outcome unknown")) tally.unknown++;
      else if (text.includes("restarted after"))
        assert.ok(!writes.includes(key), `${key} was sent after all`);
      else if (key)
        assert.ok(
          text.split("\n")[0] === `wrote ${key}` && writes.includes(key),
          `${key} was answered with: ${text}`,
        );
    }
    assert.deepEqual(api.refused, []);
  }
  await api.close();
  return tally;
}
