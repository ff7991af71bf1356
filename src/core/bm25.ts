// The parts of BM25, with the textbook's constants. A document's score is the sum over the query's terms of
// rarity × saturated(frequency / bulk).

const K1 = 1.2;
const B = 0.75;

export const bm25 = {
  /** Of a term that `matches` of `documents` hold. */
  rarity: (matches: number, documents: number) => Math.log(1 + (documents - matches + 0.5) / (matches + 0.5)),
  /** How much a text's length waters down each term in it. */
  bulk: (length: number, averageLength: number) => 1 - B + (B * length) / averageLength,
  saturated: (frequency: number) => frequency / (frequency + K1),
};
