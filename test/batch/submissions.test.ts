import { statSync } from "node:fs";
import { expect, test } from "vitest";
import { Budget } from "../../src/core/budget.ts";
import { Submissions } from "../../src/store/submissions.ts";
import { folder } from "../support/folder.ts";

const TERMS = { model: "m", price: {}, headers: {}, heldUsd: 0 };

function filledWith(params) {
  const submissions = new Submissions(folder(), new Budget(Infinity));
  while (submissions.hasRoom("m", params)) submissions.add(params, TERMS);
  return { submissions, submission: submissions.seal() };
}

test("a Message Batch takes 100,000 requests", () => {
  const { submissions, submission } = filledWith("{}");
  const { requests } = JSON.parse(submissions.bodyOf(submission));
  expect(new Set(requests.map(({ custom_id }) => custom_id)).size).toBe(100_000);
});

test("or 256 MB, counting bytes and what wraps each entry", () => {
  const { submissions, submission } = filledWith(`"${"é".repeat(7_999_999)}"`);
  expect([submission.count, statSync(submissions.pathOf(submission, "body")).size < 256e6]).toEqual([
    15,
    true,
  ]);
});
