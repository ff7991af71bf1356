// The stand-in for one test: closed when the test ends, and the test fails if it refused anything.
import { expect, onTestFinished } from "vitest";
import { startApi } from "./index.ts";

export { resultsOf, serverToolResult, serverToolUse, text, textOf, thinking, use } from "./index.ts";

export async function standIn(script, options?) {
  const api = await startApi(script, options);
  onTestFinished(async () => {
    await api.close();
    expect(api.refused, "requests that the API would refuse").toEqual([]);
  });
  return api;
}
