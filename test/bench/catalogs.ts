// Catalogs, as `{ server: tools[] }`: generated ones of any size, and real ones from a folder.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";

const words = (list) => list.split(/\s+/);
const SERVERS = words(`tracker wiki billing calendar storage mail chat deploys metrics crm support payroll
  inventory design surveys contracts travel hiring security analytics`);
const NOUNS =
  words(`project ticket comment label milestone member report folder webhook template invoice alert
  schedule attachment dashboard policy snapshot`);
const VERBS = words("get list create update delete search archive");
const OPTIONS = Object.entries({
  query: { type: "string", description: "Words to look for in titles and bodies. Quotes match a phrase." },
  state: { type: "string", enum: ["open", "closed", "all"], description: "Which ones to include." },
  limit: { type: "integer", minimum: 1, maximum: 100, description: "How many to return, 30 by default." },
  labels: { type: "array", items: { type: "string" }, description: "Names of labels that must all apply." },
  since: { type: "string", description: "Only those changed after this time, in ISO 8601 format." },
  cursor: { type: "string", description: "The cursor that the previous page of results ended with." },
  notify: { type: "boolean", description: "Whether to tell the people who follow it about the change." },
});

// About 800 bytes each, near the median of six widely used servers' tools.
function generateTool(server, place, i) {
  const lap = Math.floor(i / (VERBS.length * NOUNS.length));
  const [verb, noun] = [
    VERBS[i % VERBS.length],
    NOUNS[(place + Math.floor(i / VERBS.length)) % NOUNS.length],
  ];
  return {
    name: `${verb}_${noun}${lap ? `_v${lap + 1}` : ""}`,
    description: `Use this to ${verb} a ${noun} in the ${server} service. Returns the ${noun} with its owner, state and history. The caller needs access to the workspace that holds it.`,
    inputSchema: {
      type: "object",
      properties: {
        id: { type: "string", description: `The id of the ${noun}, or of the workspace that holds it.` },
        ...Object.fromEntries(OPTIONS.slice(0, 2 + (i % 6))),
      },
      required: ["id"],
    },
  };
}

export function generateCatalog(toolCount, serverCount) {
  const catalog = {};
  for (let i = 0; i < toolCount; i++) {
    const place = i % serverCount;
    const server = SERVERS[place] ?? `service${place}`;
    catalog[server] ??= [];
    catalog[server].push(generateTool(server, place, catalog[server].length));
  }
  return catalog;
}

/** Each JSON file is one server's `{ tools }`. Output schemas go, since the results here are plain text. */
export function readCatalog(folder) {
  const files = readdirSync(folder).filter((name) => name.endsWith(".json"));
  if (files.length === 0) throw new Error(`${folder} holds no .json file.`);
  const toolsOf = (file) => JSON.parse(readFileSync(join(folder, file), "utf8")).tools;
  return Object.fromEntries(
    files.map((file) => [basename(file, ".json"), toolsOf(file).map(({ outputSchema: _, ...tool }) => tool)]),
  );
}
