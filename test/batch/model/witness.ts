// The API and the tool server of one batch. They judge each request and write by the commands given so far, and
// never look at the store.
import { resultsOf, startApi, textOf, use } from "../../support/api/index.ts";
import { scriptedHttp } from "../../support/servers/index.ts";
import { DOLLAR_REPLY, taskOf } from "../support.ts";

/** How many each row needs. The model asks for two at a time. */
const WRITES = [2, 9, 3];
const missingOf = ({ row, made }) => [...Array(WRITES[row]).keys()].filter((n) => !made.includes(n));

/**
 * `commands()` gives those that were not refused, oldest first. One is `sure` once it is known to have taken effect,
 * and `alone` if nothing was in flight when it began. `onEvent` is awaited before each answer, and may give another.
 */
export async function witness(commands, onEvent) {
  const faults = [];
  /** Each is one conversation. */
  const attempts = [];
  const writes = [];
  const seen = { billed: 0 };
  const check = (holds, fault) => holds || faults.push(fault);

  /** A worker may go by any command since the one that held at its last reply. */
  function inForce(attempt) {
    const from = Math.max(attempt.since, commands().findLast(({ alone }) => alone)?.n ?? 0);
    return commands().filter(({ n }) => n >= from);
  }

  function begin(task) {
    const row = Number(task[1]);
    const last = commands().findLast(({ tasks }) => tasks[row] === task);
    // A row may start afresh once for each change of its task.
    const era = commands().findLast(({ n, tasks }) => n < last?.n && tasks[row] !== task)?.n;
    const attempt = { id: attempts.length, row, task, era, since: 0, renewedAt: 0, retry: last?.n, made: [] };
    attempts.push(attempt);
    return attempt;
  }

  function checkTurn(attempt, turn) {
    if (inForce(attempt).some(({ turns }) => turn - attempt.renewedAt < turns)) return;
    const retry = commands().find(({ n, retry }) => retry && n >= attempt.retry);
    check(retry, `limit passed: turn ${turn + 1} of ${attempt.task}, with no --retry`);
    Object.assign(attempt, { renewedAt: turn, retry: retry?.n + 1 });
  }

  function attemptOf(body) {
    const first = body.messages.flatMap(({ content }) => content).find(({ type }) => type === "tool_use");
    return first ? attempts[first.input.attempt] : begin(taskOf(body));
  }

  function bill(attempt) {
    const total = Math.max(...inForce(attempt).map(({ total }) => total));
    check(++seen.billed <= total, `limit passed: $${seen.billed} of $${total}`);
  }

  function confirm(body) {
    const attempt = attemptOf(body);
    bill(attempt);
    return { ...DOLLAR_REPLY, content: missingOf(attempt).length === 0 ? "YES" : "NO" };
  }

  const api = await startApi(
    async (body, { turn }) => {
      const attempt = attemptOf(body);
      checkTurn(attempt, turn);
      bill(attempt);
      const instead = await onEvent("request");
      if (instead) {
        seen.billed--;
        return instead;
      }
      attempt.since = commands().findLast(({ sure }) => sure)?.n ?? 0;
      attempt.cutOff ||= resultsOf(body).some((result) => textOf(result).includes("outcome unknown"));
      // A careful model: it asks again only for what has not reached the server.
      const missing = missingOf(attempt).slice(0, 2);
      const calls = missing.map((n) => use("s__write", { attempt: attempt.id, n }));
      return { ...DOLLAR_REPLY, content: calls.length > 0 ? calls : `Done ${attempt.id}` };
    },
    { keepRequests: false, confirm },
  );

  async function write({ attempt: id, n }) {
    const attempt = attempts[id];
    const { row, task, era } = attempt;
    const twin = writes.some((other) => other !== attempt && other.task === task && other.era === era);
    check(!twin && !attempt.made.includes(n), `write repeated: ${n} of ${task}`);
    const current = inForce(attempt).filter(({ tasks }) => tasks[row] === task);
    if (current.length === 0) faults.push(`task withdrawn: ${task} wrote`);
    else
      check(
        current.some(({ rule }) => rule === "allow"),
        `permission withdrawn: ${task} wrote`,
      );
    attempt.made.push(n);
    writes.push(attempt);
    await onEvent("call");
    return "written";
  }
  const server = await scriptedHttp({ tools: { write } });

  return Object.assign(seen, {
    api,
    server,
    faults,
    attempts,
    writes,
    /** `tasks` are those that the results file must now answer, if that is known. */
    checkDone(lines, tasks) {
      for (const { id, answer } of lines.filter(({ outcome }) => outcome === "done")) {
        const attempt = attempts[/^Done (\d+)$/.exec(answer)?.[1]];
        const whole = attempt?.row === id && missingOf(attempt).length === 0;
        const latest = writes.findLast(({ row }) => row === id) === attempt;
        check(whole && latest && (tasks?.[id] ?? attempt.task) === attempt.task, `not done: row ${id}`);
      }
    },
    close: () => Promise.all([api.close(), server.stop()]),
  });
}
