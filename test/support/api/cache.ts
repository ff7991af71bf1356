// The prompt cache: where a request's breakpoints are, and what it reads and writes.
import { isThinking } from "./content.ts";
import { digest, link } from "./digest.ts";
import { checkFields, checkOneOf, refuse } from "./refusal.ts";

const LOOK_BACK = 20;
const LIFETIME_MS = { "5m": 300_000, "1h": 3_600_000 };

function ttlOf(marker) {
  checkFields(marker, { type: "string", ttl: "string?", scope: "string?" }, "cache_control");
  checkOneOf(marker.type, ["ephemeral"], "cache_control.type");
  checkOneOf(marker.ttl ?? "5m", Object.keys(LIFETIME_MS), "cache_control.ttl");
  return marker.ttl ?? "5m";
}

/** Lays the prompt out as steps, each with the key and size of the prefix that ends there. */
export function layOut(body, { tools, system, parts, media }, bytesPerToken) {
  const steps = [];
  const breakpoints = [];
  let [key, size, position] = [digest(body.model), 0, 0];
  const add = ({ type, hash, bytes, marker, media }) => {
    const inRun = (type === "tool_use" || type === "tool_result") && steps.at(-1)?.type === type;
    if (!inRun) position++;
    key = link(key, hash);
    size += bytes / bytesPerToken;
    for (const item of media ?? []) size += item.tokens;
    if (marker) breakpoints.push({ at: steps.length, ttl: ttlOf(marker) });
    steps.push({ type, key, position, tokens: Math.ceil(size) });
  };
  tools.forEach(add);
  key = link(key, digest([body.speed]));
  system.forEach(add);
  const hasImages = media.some((item) => item.side);
  key = link(key, digest([body.tool_choice, body.thinking, body.output_config?.effort, hasImages]));
  parts.forEach(add);

  const count = breakpoints.length + (body.cache_control ? 1 : 0);
  if (count > 4) refuse(`A maximum of 4 blocks with cache_control may be provided. Found ${count}.`);
  if (body.cache_control) {
    const automatic = {
      at: steps.findLastIndex((step) => !isThinking(step)),
      ttl: ttlOf(body.cache_control),
    };
    const last = breakpoints.at(-1);
    if (last?.at !== automatic.at) breakpoints.push(automatic);
    else if (last.ttl !== automatic.ttl) refuse("cache_control: the last block has a different ttl");
  }
  if (breakpoints.some(({ ttl }, i) => ttl === "1h" && breakpoints[i - 1]?.ttl === "5m")) {
    refuse("a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block");
  }
  return { steps, breakpoints, tokens: Math.ceil(size) };
}

/** Returns a function that bills a laid-out prompt and, if it `stores`, keeps its entries. */
export function createCache() {
  const entries = new Map();
  return ({ steps, breakpoints, tokens }, { minCacheable }, stores = true) => {
    const now = Date.now();
    let read = 0;
    for (const { at } of breakpoints) {
      for (let i = at; i >= 0 && steps[at].position - steps[i].position < LOOK_BACK; i--) {
        const entry = entries.get(steps[i].key);
        if (!entry || now - entry.used > LIFETIME_MS[entry.ttl]) continue;
        if (stores) entry.used = now;
        read = Math.max(read, steps[i].tokens);
        break;
      }
    }
    const written = { "5m": 0, "1h": 0 };
    let covered = read;
    for (const { at, ttl } of breakpoints) {
      if (steps[at].tokens < minCacheable) continue;
      if (stores) entries.set(steps[at].key, { ttl, used: now });
      written[ttl] += Math.max(0, steps[at].tokens - covered);
      covered = Math.max(covered, steps[at].tokens);
    }
    return {
      input_tokens: tokens - covered,
      cache_read_input_tokens: read,
      cache_creation_input_tokens: covered - read,
      cache_creation: { ephemeral_5m_input_tokens: written["5m"], ephemeral_1h_input_tokens: written["1h"] },
    };
  };
}
