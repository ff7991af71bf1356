// Tells a person which Message Batches are outstanding.
import { plural } from "../core/text.ts";
import type { Submissions } from "../store/submissions.ts";

const MOST_NAMED = 3;

function outstanding({ outstanding: all }: Submissions): string | undefined {
  if (all.length === 0) return undefined;
  const requests = all.reduce((sum, { count }) => sum + count, 0);
  const names = all.slice(0, MOST_NAMED).map(({ id }) => id ?? "not yet confirmed by the API");
  const batches = all.length > 1 ? `${all.length} Message Batches` : "a Message Batch";
  return `${plural(requests, "request")} in ${batches} (${names.join(", ")}${all.length > MOST_NAMED ? ", …" : ""})`;
}

/** Empty if nothing is waited for. */
export function waitingText(submissions: Submissions): string {
  const what = outstanding(submissions);
  return what ? `Waiting for ${what}.` : "";
}

export function remainingText(submissions: Submissions): string | undefined {
  const what = outstanding(submissions);
  return (
    what &&
    `Still submitted, and billed as the API gets to them: ${what}. Run the same command within 29 days to collect the replies at no further cost.`
  );
}
