import { expect, onTestFinished, test, vi } from "vitest";
import { progressTo } from "../../src/commands/serve/progress.ts";

test("a silent run sends a note every 10 s, until it ends", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const notes = [];
  const progress = progressTo((done, _total, message) => notes.push([done, message]));
  vi.advanceTimersByTime(25_000);
  progress.stop();
  vi.advanceTimersByTime(25_000);
  expect(notes).toEqual([
    [1, "Working"],
    [2, "Working"],
  ]);
});
