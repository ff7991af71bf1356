// The scenarios of `npm run test:models`, on what the real llama.cpp and Ollama answered to them.
import { readFileSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { scenarios } from "../models/scenarios.ts";
import { listen } from "../support/servers/index.ts";

async function playBack(name) {
  const exchanges = JSON.parse(
    readFileSync(new URL(`../models/fixtures/${name.toLowerCase()}.json`, import.meta.url)),
  );
  const requests = [];
  const { origin } = await listen((request, response) => {
    const { status = 400, type = "text/plain", body } = exchanges[requests.push(request.url) - 1] ?? {};
    request.resume().on("end", () => response.writeHead(status, { "content-type": type }).end(body));
  });
  onTestFinished(() => expect(requests).toEqual(exchanges.map(({ path }) => path)));
  return { url: origin, requests };
}

scenarios(playBack);
