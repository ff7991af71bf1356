import { expect, test } from "vitest";
import { createIndex } from "../../src/host-tools/search/tool-index.ts";

const tools = [
  ["github", "create_issue", "Open a new issue in a repository."],
  ["gitlab", "create_issue", "Open a new issue in a project."],
  ["github", "list_issues", "List the issues of a repository."],
  ["browser", "takeScreenshot", "Capture the page as an image."],
  ["rail", "q1", "查询火车票的余票信息"],
  [
    "my notes",
    "make note",
    "Write something down.",
    { colour: { enum: ["vermilion"], description: "Of the label." } },
  ],
].map(([server, tool, description, properties]) => ({
  server,
  tool,
  description,
  inputSchema: { properties },
}));
const index = createIndex(tools, new Map([["rail", "Train tickets in China."]]));
const positions = (query, limit) => index.search(query, limit).map(({ at }) => at);

test.each([
  ["github.create_issue", [0]],
  ["GitLab__create_issue", [1]],
  ["create_issue", [0, 1]],
  ["select:list_issues, `browser.takeScreenshot`", [2, 3]],
  ["q1 github__list_issues", [4, 2]],
  ["my notes.make note,q1", [5, 4]],
  ["my_notes__make_note", [5]],
  ["", []],
  ["the zzz of (", []],
])("%j gives just %j", (query, expected) => {
  expect(positions(query, 5)).toEqual(expected);
});

test.each([
  ["creating issues on GitLab", 1],
  ["a screenshot", 3],
  ["screenshat", 3],
  ["screen", 3],
  ["火车票", 4],
  ["buy a train ticket", 4],
  ["vermilion", 5],
  ["save", 5],
  ["open a new issue, then rail.q1", 4],
])("%j puts tool %i first", (query, first) => {
  expect(positions(query, 5)[0]).toBe(first);
});

test("the limit holds for a ranking, but not against tools that were named", () => {
  expect(index.search("issue", 2)).toHaveLength(2);
  expect(positions("q1 list_issues takeScreenshot", 2)).toEqual([4, 2, 3]);
  expect(createIndex([]).search("issue", 5)).toEqual([]);
});
