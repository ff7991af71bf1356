// Whether a worker can work: tried when it starts, and again for its health endpoint.
import { ToolhelmError } from "../../core/errors.ts";
import { unfitFor } from "../../model/endpoint.ts";
import type { Host } from "../../runtime/agent.ts";
import type { PostgresStore } from "../../store/postgres-store.ts";
import { endpointFor, tryModel } from "../check-model.ts";
import type { AgentFlagOptions } from "../shared/options.ts";

const MODEL_MS = 10_000;

/** Costs nothing. What no wait will put right is thrown as a ToolhelmError, and an outage as a plain one. */
export async function modelWorks(host: Host, options: AgentFlagOptions): Promise<void> {
  const signal = AbortSignal.any([options.signal, AbortSignal.timeout(MODEL_MS)]);
  const { name, endpoint, failure: unreached } = await endpointFor(host, { ...options, signal });
  const unfit = !unreached && unfitFor(endpoint, host.parts.config);
  if (unfit) throw new ToolhelmError("config", unfit);
  // Ollama has just described the model, and would load it to count.
  const failure =
    unreached ?? (endpoint.server === "Ollama" ? undefined : await tryModel(host, name, endpoint, signal));
  // Only an API that has taken the key can limit it.
  if (!failure || failure === "untried" || failure.kind === "rate_limit") return;
  if (failure.kind === "credentials") throw new ToolhelmError("credentials", failure.message);
  if (failure.cause === "not_found") throw new ToolhelmError("config", failure.message);
  throw new Error(failure.kind === "aborted" ? `No answer in ${MODEL_MS / 1000} s.` : failure.message);
}

export async function databaseWorks({ database }: PostgresStore): Promise<void> {
  const [row] = await database.query<{ transaction_read_only: string }>("SHOW transaction_read_only");
  if (row?.transaction_read_only !== "off") throw new Error(`PostgreSQL at ${database.name} is read-only.`);
}
