// BM25F: scores documents that are made of weighted fields, in time that follows the matches alone.

import { bm25 } from "../../core/bm25.ts";

export interface Ranker {
  /** A score for each document. `query` gives each term's weight. */
  score(query: Map<string, number>): Float64Array;
  terms(): Iterable<string>;
  has(term: string): boolean;
}

/** Each document is a list of fields, in the order of `weights`, and each field a list of terms. */
export function createRanker(documents: string[][][], weights: number[]): Ranker {
  const averages = weights.map(
    (_, field) => documents.reduce((sum, fields) => sum + (fields[field]?.length ?? 0), 0) / documents.length,
  );
  const postings = new Map<string, { documents: number[]; frequencies: number[] }>();
  documents.forEach((fields, document) => {
    fields.forEach((terms, field) => {
      const worth = (weights[field] ?? 1) / bm25.bulk(terms.length, averages[field] ?? 1);
      for (const term of terms) {
        let posting = postings.get(term);
        if (!posting) {
          posting = { documents: [], frequencies: [] };
          postings.set(term, posting);
        }
        const seen = posting.documents.at(-1) === document;
        if (!seen) posting.documents.push(document);
        posting.frequencies.push(worth + ((seen && posting.frequencies.pop()) || 0));
      }
    });
  });
  const count = documents.length;

  return {
    terms: () => postings.keys(),
    has: (term) => postings.has(term),
    score(query) {
      const scores = new Float64Array(count);
      for (const [term, weight] of query) {
        const { documents = [], frequencies = [] } = postings.get(term) ?? {};
        const rarity = bm25.rarity(documents.length, count);
        documents.forEach((document, at) => {
          const frequency = frequencies[at] ?? 0;
          scores[document] = (scores[document] ?? 0) + weight * rarity * bm25.saturated(frequency);
        });
      }
      return scores;
    },
  };
}
