// The jobs. Each has a task, its servers, the plan that the model follows, and the right answer.
import { join } from "node:path";
import { use } from "../support/api/index.ts";
import { dump, FILLER, PAGE_ROWS, PAGES, rowsOf } from "./data.mjs";
import { offers } from "./policy.ts";

const range = (length) => Array.from({ length }, (_, i) => i);

/** Tools that any string satisfies, so that a host that checks arguments lets the call through. */
function takesStrings({ inputSchema: { properties, required = [] } }) {
  const isFree = ({ type, ...rest }) =>
    type === "string" && !["enum", "format", "pattern"].some((key) => key in rest);
  return required.length > 0 && required.every((key) => isFree(properties[key]));
}

/** `calls` calls, one a turn and 2 KB each, to `distinct` tools spread evenly over the catalog. */
export function directJob(catalog, calls, distinct) {
  const usable = Object.entries(catalog).flatMap(([server, tools]) =>
    tools
      .filter(takesStrings)
      .map(({ name, inputSchema }) => ({ server, tool: name, keys: inputSchema.required })),
  );
  const targets = range(distinct).map((i) => usable[Math.floor(((i + 0.5) * usable.length) / distinct)]);
  const answer = `Checked ${calls} records.`;
  return {
    task: "Check each record and say how many there were.",
    catalog,
    answer,
    *plan(model) {
      for (const i of range(calls)) {
        const target = targets[i % distinct];
        const name = yield* model.load(target);
        const [result] = yield* model.call([
          use(name, Object.fromEntries(target.keys.map((key) => [key, `r${i}`]))),
        ]);
        if (!result.includes(FILLER))
          throw new Error(`${name} did not arrive whole: ${result.slice(0, 300)}`);
      }
      return answer;
    },
  };
}

/** Reads all of each of `count` results of 50 KB, in as few turns as the host's preview tells how. */
export function readJob(catalog, count) {
  const bytes = 50_000;
  const properties = { bytes: { type: "integer" } };
  const docs = [
    { name: "dump", description: "The next document.", inputSchema: { type: "object", properties } },
  ];
  const answer = `Read ${count}.`;
  return {
    task: "Read each document in full.",
    catalog: { ...catalog, docs },
    answer,
    *plan(model) {
      const name = yield* model.load({ server: "docs", tool: "dump" });
      for (const i of range(count)) {
        const call = use(name, { bytes: bytes - i });
        let [text] = yield* model.call([call]);
        const length = Number(/with length (\d+) gives all/.exec(text)?.[1]);
        if (length) [text] = yield* model.call([use("read_result", { id: call.id, length })]);
        if (!text.replaceAll('\\"', '"').includes(dump(bytes - i)))
          throw new Error(`The document did not arrive whole: ${text.slice(0, 300)}`);
      }
      return answer;
    },
  };
}

/** One call, with three of the protocol's reference servers to start. */
export function referenceJob() {
  const server = (name, ...args) => ({
    command: process.execPath,
    args: [
      join(import.meta.dirname, `../../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`),
      ...args,
    ],
  });
  return {
    task: "Echo a greeting.",
    servers: {
      filesystem: server("filesystem", "."),
      memory: server("memory"),
      everything: server("everything"),
    },
    answer: "Echo: hello",
    *plan(model) {
      const name = yield* model.load({ server: "everything", tool: "echo" });
      return (yield* model.call([use(name, { message: "hello" })]))[0];
    },
  };
}

const exportTool = (table, fields) => ({
  name: `export_${table}`,
  description: `One page of ${table}, as a JSON array of {${fields}}. Pages 0 to ${PAGES[table] - 1} have ${PAGE_ROWS} rows each.`,
  inputSchema: {
    type: "object",
    properties: {
      page: { type: "integer" },
      offset: { type: "integer", description: "Rows of the page to skip." },
      limit: { type: "integer", description: "The most rows to return." },
    },
    required: ["page"],
  },
});

function refundedInNorth({ orders, customers }) {
  const north = new Set(customers.filter((row) => row.region === "north").map((row) => row.id));
  const refunds = orders.filter((row) => row.status === "refunded" && north.has(row.customer));
  return refunds.reduce((sum, row) => sum + row.cents, 0);
}

const JOIN_CODE = `const read = async (table, pages) => (await Promise.all(Array.from({ length: pages }, (_, page) =>
  call("shop.export_" + table, { page })))).flatMap(({ text }) => JSON.parse(text));
${refundedInNorth}
return refundedInNorth({ orders: await read("orders", ${PAGES.orders}), customers: await read("customers", ${PAGES.customers}) });`;

/** The rows in a result, or nothing if the host cut or replaced it. */
function rowsIn(result) {
  try {
    return JSON.parse(result.slice(0, result.lastIndexOf("}]") + 2));
  } catch {
    return undefined;
  }
}

/** Asks for every page in one turn, which costs the least. What arrives cut is asked for again in halves. */
function* readTables(model, names) {
  const tables = { orders: [], customers: [] };
  let wanted = Object.keys(PAGES).flatMap((table) =>
    range(PAGES[table]).map((page) => ({ table, args: { page } })),
  );
  while (wanted.length > 0) {
    const results = yield* model.call(wanted.map(({ table, args }) => use(names[table], args)));
    wanted = wanted.flatMap(({ table, args: { page, offset = 0, limit = PAGE_ROWS } }, i) => {
      const rows = rowsIn(results[i]);
      if (rows?.length === limit) {
        tables[table].push(...rows);
        return [];
      }
      if (limit % 2) throw new Error(`Even ${limit} rows do not arrive whole: ${results[i].slice(0, 300)}`);
      return [offset, offset + limit / 2].map((offset) => ({
        table,
        args: { page, offset, limit: limit / 2 },
      }));
    });
  }
  return tables;
}

/** Joins and filters 40 pages, 2.3 MB in all. */
export function joinJob(catalog) {
  const all = (table) => range(PAGES[table]).flatMap((page) => rowsOf(table, { page }));
  const shop = [
    exportTool("orders", "id, customer, status, cents, placed, note"),
    exportTool("customers", "id, name, region, email, note"),
  ];
  return {
    task: "How many cents were refunded to customers in the north?",
    catalog: { ...catalog, shop },
    answer: `${refundedInNorth({ orders: all("orders"), customers: all("customers") })} cents.`,
    *plan(model) {
      const orders = yield* model.load({ server: "shop", tool: "export_orders" });
      const customers = yield* model.load({ server: "shop", tool: "export_customers" });
      const [cents] = offers(model.body, "run_code")
        ? yield* model.call([use("run_code", { code: JOIN_CODE })])
        : [refundedInNorth(yield* readTables(model, { orders, customers }))];
      return `${cents} cents.`;
    },
  };
}
