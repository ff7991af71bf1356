// The real llama.cpp and Ollama, on loopback, with one pretrained model between them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, createWriteStream, existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";

export const MODEL = "smollm2";
const SOURCE = "https://huggingface.co/HuggingFaceTB/SmolLM2-1.7B-Instruct/resolve/main";
const FILES = [
  "config.json",
  "generation_config.json",
  "special_tokens_map.json",
  "tokenizer.json",
  "tokenizer_config.json",
  "model.safetensors",
];
const here = import.meta.dirname;
const cache = process.env.MODELS_CACHE ?? join(here, "../../node_modules/.cache/models");
const manifest = join(cache, "ollama/manifests/registry.ollama.ai/library", MODEL, "latest");
const recipe = join(cache, "Modelfile");

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

function launch(program, args, env, cwd?) {
  // Of the caller's environment, they get nothing that could hold a key.
  const child = spawn(program, args, { cwd, env: { PATH: process.env.PATH, HOME: cache, ...env } });
  let log = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => {
      log = (log + text).slice(-4000);
    });
  }
  const ended = once(child, "close").then(
    ([code]) => ({ code, why: `${program} exited with ${code}:\n${log}` }),
    () => ({ code: 127, why: `These tests need \`${program}\` on PATH. conda-forge has it.` }),
  );
  return { child, ended };
}

async function serve(program, args, env, url, readyPath, signal) {
  mkdirSync(cache, { recursive: true });
  const { child, ended } = launch(program, args, env);
  for (;;) {
    const early = await Promise.race([ended, sleep(100)]);
    if (early) throw new Error(early.why);
    if ((await fetch(url + readyPath).catch(() => undefined))?.ok) break;
  }
  return { url, stop: () => (child.kill(signal) ? ended : undefined) };
}

/** With no `window`, Ollama chooses its own. */
export async function startOllama(window?) {
  const host = `127.0.0.1:${await freePort()}`;
  const env = {
    OLLAMA_HOST: host,
    OLLAMA_MODELS: join(cache, "ollama"),
    OLLAMA_NO_CLOUD: "1",
    ...(window && { OLLAMA_CONTEXT_LENGTH: String(window) }),
  };
  return { env, ...(await serve("ollama", ["serve"], env, `http://${host}`, "/api/version", "SIGTERM")) };
}

/** `tools: false` gives it a template that has no place for tools. */
export async function startLlamaCpp(window, { tools = true } = {}) {
  const { layers } = JSON.parse(readFileSync(manifest, "utf8"));
  const { digest } = layers.find(({ mediaType }) => mediaType.endsWith(".model"));
  const port = await freePort();
  const args = [
    ...["--model", join(cache, "ollama/blobs", digest.replace(":", "-")), "--alias", MODEL],
    ...["--port", port, "--ctx-size", window, "--parallel", 1, "--temp", 0],
    ...(tools ? ["--chat-template-file", join(here, "tools.jinja")] : []),
  ];
  return serve("llama-server", args.map(String), {}, `http://127.0.0.1:${port}`, "/health", "SIGKILL");
}

/** Downloads the weights (3.4 GB) once. Ollama turns them into the GGUF file that both servers run. */
export async function prepareModel() {
  const wanted = readFileSync(join(here, "Modelfile"), "utf8");
  if (existsSync(manifest) && existsSync(recipe) && readFileSync(recipe, "utf8") === wanted) return;
  const ollama = await startOllama();
  const weights = join(cache, "weights");
  try {
    mkdirSync(weights, { recursive: true });
    for (const file of FILES) {
      const response = await fetch(`${SOURCE}/${file}`);
      if (!response.ok) throw new Error(`${SOURCE}/${file} answered ${response.status}.`);
      await pipeline(response.body, createWriteStream(join(weights, file)));
    }
    copyFileSync(join(here, "Modelfile"), join(weights, "Modelfile"));
    const { code, why } = await launch("ollama", ["create", MODEL, "-q", "q8_0"], ollama.env, weights).ended;
    if (code !== 0) throw new Error(why);
    copyFileSync(join(here, "Modelfile"), recipe);
  } finally {
    await ollama.stop();
    rmSync(weights, { recursive: true, force: true });
  }
}
