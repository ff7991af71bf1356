// What the benchmark's servers return. It is the same on every run.

export const PAGES = { orders: 30, customers: 10 };
export const PAGE_ROWS = 400;

const SENTENCE = "The record was checked against its source and no field had changed since the last review. ";
/** The body of an ordinary result: 2 KB. */
export const FILLER = SENTENCE.repeat(23).slice(0, 2000).trim();

const pick = (list, seed) => list[(Math.imul(seed + 1, 2654435761) >>> 8) % list.length];

const ROW = {
  orders: (id) => ({
    id,
    customer: (id * 7919) % (PAGES.customers * PAGE_ROWS),
    status: pick(["paid", "shipped", "delivered", "refunded", "cancelled"], id),
    cents: 500 + ((id * 104729) % 90_000),
    placed: `2026-0${1 + (id % 9)}-${10 + (id % 19)}`,
    note: SENTENCE.slice(0, 55),
  }),
  customers: (id) => ({
    id,
    name: `Customer ${id}`,
    region: pick(["north", "south", "east", "west"], id),
    email: `customer${id}@example.com`,
    note: SENTENCE.slice(0, 45),
  }),
};

export const rowsOf = (table, { page, offset = 0, limit = PAGE_ROWS }) =>
  Array.from({ length: Math.min(limit, PAGE_ROWS - offset) }, (_, i) =>
    ROW[table](page * PAGE_ROWS + offset + i),
  );
