import { join } from "node:path";
import { expect, test } from "vitest";
import { tasksOf } from "../../src/commands/batch/tasks.ts";
import { folder } from "../support/folder.ts";

async function read(name, content, options = {}) {
  const tasks = [];
  for await (const task of tasksOf(join(folder({ [name]: content }), name), options)) tasks.push(task);
  return tasks;
}

test.each([
  ["plain", 'id,task\na,"One, two"\nb,"Say ""é""\nagain"\n'],
  ["a byte-order mark and CRLF", '\ufeffid,task\r\na,"One, two"\r\nb,"Say ""é""\r\nagain"\r\n'],
  ["CR", 'id,task\ra,"One, two"\rb,"Say ""é""\ragain"'],
  ["semicolons", 'id;task\na;One, two\nb;"Say ""é""\nagain"\n'],
  ["tabs", 'id\ttask\na\tOne, two\nb\t"Say ""é""\nagain"\n'],
  ["sep=", 'sep=;\nid;task\na;One, two\nb;"Say ""é""\nagain"\n'],
  ["a title and empty rows", 'Jobs,\n,\n ID , Task ,\na,"One, two",\n\n,,\nb, "Say ""é""\nagain",\n,\n'],
  ["comments and a second header", '# jobs\nid,task\na,"One, two"\n# more\nid,task\nb,"Say ""é""\nagain"\n'],
  ["JSONL", '\ufeff// jobs\r\n{"ID":"a","Task":"One, two"}\r\n\r\n{"id":"b","task":"Say \\"é\\"\\nagain"}'],
])("reads the same tasks from %s", async (_, content) => {
  expect(await read("in.txt", content)).toMatchObject([
    { id: "a", text: "One, two" },
    { id: "b", text: 'Say "é"\nagain' },
  ]);
});

test("fills a template once, so a cell that looks like one stays text", async () => {
  const options = { task: "Greet {{ First Name }} of {{tags}}{{note}}" };
  const row = '{"first_name":"{{tags}} $&","tags":[1,"x"],"note":null}';
  expect(await read("in.jsonl", row, options)).toEqual([
    { id: 1, line: 1, text: 'Greet {{tags}} $& of [1,"x"]' },
  ]);
});

test("keeps the digits of long numbers", async () => {
  const row = '{"id":12345678901234567890,"rates":[0.12345678901234567891]}';
  expect(await read("in.jsonl", row, { task: "{{id}} {{rates}}" })).toMatchObject([
    { id: "12345678901234567890", text: "12345678901234567890 [0.12345678901234567891]" },
  ]);
});

test("takes ids from the column that --id names, as they are written", async () => {
  expect(await read("in.csv", "sku,task\n007,Go\n", { id: "SKU" })).toMatchObject([{ id: "007" }]);
});

test("reads rows and characters that straddle the file's chunks", async () => {
  const rows = Array.from({ length: 9000 }, (_, i) => `${i},é€${i}`);
  const tasks = await read("in.csv", ["id,task", ...rows].join("\r\n"));
  expect(tasks).toEqual(rows.map((_, i) => ({ id: `${i}`, line: i + 2, text: `é€${i}` })));
});

test.each([
  ["in.jsonl", '{"id":1,"task":"a"}\n\n{"id":"1","task":"b"}', /line 3: line 1 has the same id/],
  [
    "in.jsonl",
    '{"task":"a"}\n{"task":\n[1]\n{"tsk":"a"}',
    /line 2: it is not JSON.*\n.*line 3.*\n.*line 4.*"tsk"/,
  ],
  ["in.jsonl", '{"id":1,"task":"a"}\n{"task":"b"}', /line 2: it has no "id"/],
  ["in.jsonl", '{"task":"a","Task":"b"}', /"task" twice/],
  ["in.json", '[\n{"task":"a"}\n]', /jq -c/],
  ["in.jsonl", "\n", /has no rows/],
  ["in.csv", "id,task\n", /has no rows/],
  ["in.csv", 'id,task\r\na,"x\r\ny"\r\nb,\r\n', /line 4: "task" is empty/],
  ["in.csv", "id,task\na,One, two\n", /line 2: it has more cells/],
  ["in.csv", 'id,task\na,x\nb,"open\nc,y\n', /line 3: a cell that opens with a double quote/],
  ["in.csv", "id,title\na,b,c\n", /line 1: there is no column "task", only "id", "title"/],
  ["in.csv", 'id,task,n\na,5,\nb,7,\nTotal,"1,200.50",\n,,\n', /line 4: it looks like a spreadsheet's total/],
  ["in.csv", "task,Task\na,b\n", /two columns are named "task"/],
  ["in.csv", Buffer.from("id,task\na,café\n", "latin1"), /not UTF-8/],
  ["in.csv", Buffer.from("id,task\na,b\n", "utf16le"), /not UTF-8/],
])("names what is wrong with %s %j", async (name, content, message) => {
  await expect(read(name, content)).rejects.toThrow(message);
});

test("refuses a template that names no column", async () => {
  await expect(read("in.csv", "a\nb\n", { task: "Do {a}" })).rejects.toThrow("double braces");
});

test("a row that is named Total is a task if it has words, or is not the last", async () => {
  expect(await read("in.csv", "id,task\nsum,5\nTotal,Find 3 wells\n")).toHaveLength(2);
});
