// Finds tools by name, or by what they and their servers say that they do.
import { distance } from "fastest-levenshtein";
import { modelName } from "../../bridge/names.ts";
import { listOf, mapOf } from "../../bridge/subschemas.ts";
import type { JsonObject } from "../../core/json.ts";
import { createRanker, type Ranker } from "./rank.ts";
import { createAnalyzer } from "./terms.ts";

const MAX_QUERY_LENGTH = 4000;
const MAX_FIELD_LENGTH = 4000;
/** The tool's name, its server's name, its description, its parameters, and what its server says of itself. */
const FIELD_WEIGHTS = [3, 1, 1, 0.5, 0.5];
/** A short name marks the general tool, a long one a special case. */
const NAME_LENGTH_POWER = -0.3;
/** What a tool is worth when a better hit has the same name, and so probably does the same. */
const NAMESAKE_SHARE = 0.5;
/** What a synonym or a near spelling is worth in place of the query's own word. */
const GUESS_SHARE = 0.3;
const MAX_GUESSED_WORDS = 8;
/** How near to the best a clear match comes. */
const CLEAR_SHARE = 0.8;
/** A tool fits if its name has one of the query's words, or the rest of it has this many, or all. */
const FITTING_WORDS = 3;
/** The verbs that APIs use for the same few operations. */
const SYNONYMS = [
  "get read fetch retrieve",
  "search find lookup query",
  "create add make new",
  "update edit modify change",
  "delete remove",
  "write save store",
  "run execute",
];

export interface SearchableTool {
  server: string;
  tool: string;
  description: string;
  inputSchema: JsonObject;
}

interface Hit {
  /** Its position in the list that was indexed. */
  at: number;
  /** It was named, or it fits the words and no other fits them much better. */
  clear: boolean;
}

export interface ToolIndex {
  /** Best first. Exact names give just the tools that they name. */
  search(query: string, limit: number): Hit[];
}

type Scorer = (query: string) => { scores: Float64Array; fits(at: number): boolean };

/** Costs nothing until it is searched. `serverNotes` holds what each server says of itself. */
export function createIndex(tools: SearchableTool[], serverNotes = new Map<string, string>()): ToolIndex {
  let names: Map<string, number[]> | undefined;
  let score: Scorer | undefined;
  return {
    search(given, wanted) {
      const limit = Math.max(1, wanted);
      const query = given.slice(0, MAX_QUERY_LENGTH).replace(/^\s*select:/, "");
      names ??= indexNames(tools);
      const named = (text: string) => {
        const name = text.trim().replace(/^["'`[]+|["'`\]]+$/g, "");
        return (names?.get(name) ?? names?.get(name.toLowerCase()) ?? []).slice(0, limit);
      };
      const words = query.split(/[\s,]+/).filter(Boolean);
      // Names may hold spaces or commas themselves.
      for (const pieces of [[query], query.split(","), words]) {
        const found = pieces.map(named);
        if (found.every((hits) => hits.length > 0)) return clearly(found.flat());
      }
      score ??= indexMeaning(tools, serverNotes);
      const mentioned = words.filter((word) => /\w[._-]+\w|[a-z][A-Z]/.test(word)).flatMap(named);
      const { scores, fits } = score(query);
      const ranked = best(tools, scores, limit).slice(0, limit);
      const bar = mentioned.length > 0 ? Infinity : (ranked[0]?.score ?? 0) * CLEAR_SHARE;
      const others = ranked
        .filter(({ at }) => !mentioned.includes(at))
        .map(({ at, score }) => ({ at, clear: score >= bar && fits(at) }));
      return [...clearly(mentioned), ...others].slice(0, limit);
    },
  };
}

const clearly = (positions: number[]): Hit[] => [...new Set(positions)].map((at) => ({ at, clear: true }));

function indexNames(tools: SearchableTool[]): Map<string, number[]> {
  const names = new Map<string, number[]>();
  const none = new Set<string>();
  tools.forEach(({ server, tool }, at) => {
    const spellings = [tool, `${server}.${tool}`, `${server}__${tool}`, modelName(server, tool, none)];
    for (const name of new Set(spellings.flatMap((it) => [it, it.toLowerCase()]))) {
      if (!names.get(name)?.push(at)) names.set(name, [at]);
    }
  });
  return names;
}

function indexMeaning(tools: SearchableTool[], notes: Map<string, string>): Scorer {
  const analyze = createAnalyzer();
  const terms = (text: string) => analyze(text.slice(0, MAX_FIELD_LENGTH));
  const noteTerms = new Map([...notes].map(([server, note]) => [server, terms(note)]));
  const documents = tools.map(({ server, tool, description, inputSchema }) => [
    ...[tool, server, description, parameterText(inputSchema)].map(terms),
    noteTerms.get(server) ?? [],
  ]);
  const ranker = createRanker(documents, FIELD_WEIGHTS);
  const priors = documents.map(([name = []]) => (1 + name.length) ** NAME_LENGTH_POWER);
  const synonyms = SYNONYMS.map(analyze);
  // A verb that most tools use says nothing of what one is about.
  const verbs = new Set([...synonyms.flat(), ...analyze("list")]);
  return (query) => {
    const asked = analyze(query);
    const weights = weigh(asked, ranker, synonyms);
    const topics = new Set(asked.filter((term) => !verbs.has(term)));
    const isTopic = (term: string) => weights.has(term) && !verbs.has(term);
    return {
      scores: ranker.score(weights).map((score, at) => score * (priors[at] ?? 1)),
      fits(at) {
        const [name = [], ...rest] = documents[at] ?? [];
        const shared = new Set(rest.flat().filter(isTopic));
        return name.some(isTopic) || shared.size >= Math.min(FITTING_WORDS, topics.size);
      },
    };
  };
}

function parameterText(schema: JsonObject): string {
  const describe = ([key, value]: [string, unknown]) => {
    const { description, enum: choices } = mapOf(value);
    return [key, description, ...listOf(choices)].filter((it) => typeof it === "string").join(" ");
  };
  return Object.entries(mapOf(schema.properties)).map(describe).join(" ");
}

/** Counts the query's terms, and adds those that it may have meant. */
function weigh(terms: string[], ranker: Ranker, synonyms: string[][]): Map<string, number> {
  const weights = new Map<string, number>();
  for (const term of terms) weights.set(term, (weights.get(term) ?? 0) + 1);
  // A term that no tool uses may be a slip or a short form.
  const unknown = [...weights.keys()].filter((term) => term.length >= 4 && !ranker.has(term));
  for (const term of unknown.slice(0, MAX_GUESSED_WORDS)) {
    for (const known of ranker.terms()) {
      if (known[0] !== term[0] || known.length < 4 || weights.has(known)) continue;
      const isSlip = term.length >= 6 && distance(term, known) === 1;
      if (isSlip || known.startsWith(term) || term.startsWith(known)) weights.set(known, GUESS_SHARE);
    }
  }
  for (const term of synonyms.filter((group) => group.some((it) => terms.includes(it))).flat()) {
    if (!weights.has(term)) weights.set(term, GUESS_SHARE);
  }
  return weights;
}

function best(tools: SearchableTool[], scores: Float64Array, limit: number) {
  // Nothing below this can rise into the top, so only a few of the tools are ever sorted.
  const floor = (scores.toSorted().at(-limit) ?? 0) * NAMESAKE_SHARE;
  const hits: { at: number; score: number }[] = [];
  scores.forEach((score, at) => {
    if (score > 0 && score >= floor) hits.push({ at, score });
  });
  const seen = new Set<string | undefined>();
  for (const hit of hits.sort((a, b) => b.score - a.score)) {
    const name = tools[hit.at]?.tool;
    if (seen.has(name)) hit.score *= NAMESAKE_SHARE;
    seen.add(name);
  }
  return hits.sort((a, b) => b.score - a.score);
}
