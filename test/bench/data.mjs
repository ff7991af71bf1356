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

/** JSON of about this size, whose last row can be told from the others. */
export function dump(bytes) {
  const count = Math.ceil(bytes / JSON.stringify(ROW.orders(1000)).length);
  const rows = Array.from({ length: count }, (_, id) => ROW.orders(id));
  return JSON.stringify([...rows, { note: "the last order, café" }]);
}

/** Gives a maker of text. As in prose, a few words are everywhere and most words are rare. */
export function prose(seed) {
  let state = seed;
  const random = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
  const letters = (count) =>
    Array.from({ length: count }, () => "etaoinshrdlucmfwypvbg"[Math.floor(random() ** 1.5 * 21)]);
  const vocabulary = Array.from({ length: 20_000 }, () => letters(3 + Math.floor(random() * 7)).join(""));
  return (count) =>
    Array.from({ length: count }, () => vocabulary[Math.floor(vocabulary.length ** random()) - 1]).join(" ");
}
