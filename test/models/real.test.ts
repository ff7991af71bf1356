// With RECORD=1, what the servers answer is saved for `npm test`.
import { mkdirSync, writeFileSync } from "node:fs";
import { request as forward } from "node:http";
import { join } from "node:path";
import { text as readAll } from "node:stream/consumers";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { listen } from "../support/servers/index.ts";
import { scenarios } from "./scenarios.ts";
import { prepareModel, startLlamaCpp, startOllama } from "./servers.ts";

const recordings = join(import.meta.dirname, "fixtures");
let running: { key: string; url: string; stop(): unknown } | undefined;

beforeAll(prepareModel);
afterAll(() => running?.stop());

scenarios(async (name, { server, window, tools, hidden }) => {
  // One server at a time, since each takes all the cores.
  const key = [server, window, tools].join();
  if (running?.key !== key) {
    await running?.stop();
    running = {
      key,
      ...(await (server === "Ollama" ? startOllama(window) : startLlamaCpp(window, { tools }))),
    };
  }
  const [requests, exchanges] = [[], []];
  const { origin } = await listen(async (request, response) => {
    const { method, url: path } = request;
    requests.push(path);
    // With one date and no sampling, the model's replies are the same on every run.
    const sent = (await readAll(request)).replace(/Today is \d{4}-\d\d-\d\d/, "Today is 2027-01-04");
    const answer =
      hidden && path !== "/v1/messages"
        ? undefined
        : await new Promise((resolve, reject) =>
            forward(
              running.url + path,
              { method, headers: { "content-type": "application/json" }, agent: false },
              resolve,
            )
              .on("error", reject)
              .end(sent),
          );
    const [status, type] = [answer?.statusCode ?? 404, answer?.headers["content-type"] ?? "text/plain"];
    const body = answer ? await readAll(answer) : "";
    exchanges.push({ path, status, type, body: abridged(path, body) });
    response.writeHead(status, { "content-type": type }).end(body);
  });
  onTestFinished(({ task }) => {
    if (!process.env.RECORD || task.result.state === "fail") return;
    mkdirSync(recordings, { recursive: true });
    writeFileSync(join(recordings, `${name.toLowerCase()}.json`), `${JSON.stringify(exchanges, null, 2)}\n`);
  });
  return { url: origin, requests };
});

/** Without the parts that are long, or that hold this machine's paths. */
function abridged(path, body) {
  if (!/^\/(props|api\/show)/.test(path)) return body;
  const { model_path, chat_template, modelfile, template, tensors, model_info, ...rest } = JSON.parse(body);
  return JSON.stringify(rest);
}
