// The child process for one script. The script runs on a worker thread, so that this thread stays free to
// notice that the host has died, or that the script is stuck in a built-in that cannot be interrupted.
import { isMainThread, parentPort, Worker } from "node:worker_threads";
import { type FromRunner, type ToRunner, tooSlow } from "./protocol.ts";

/** Time for the worker to start, and to report the overrun itself. */
const GRACE_MS = 1000;

function supervise(): void {
  const send = (message: FromRunner) => process.send?.(message, () => {});
  const fail = (text: string) => send({ type: "done", text, isError: true });
  // process.exit() would wait for the worker.
  process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
  if (!process.connected) return;
  // QuickJS must reach its own stack limit before the thread's is reached.
  const worker = new Worker(new URL(import.meta.url), { resourceLimits: { stackSizeMb: 64 } });
  worker.on("message", send);
  worker.on("error", (error: Error) => fail(`The script stopped its interpreter: ${error.message}`));
  process.on("message", (message: ToRunner) => {
    worker.postMessage(message);
    if (message.type !== "run") return;
    setInterval(() => {
      const { active } = worker.performance.eventLoopUtilization();
      if (active > message.computeMs + GRACE_MS) fail(tooSlow(message.computeMs));
    }, 100);
  });
}

if (isMainThread) supervise();
else if (parentPort) await (await import("./sandbox.ts")).serveScript(parentPort);
