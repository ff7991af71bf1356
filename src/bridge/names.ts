// The names that the model sees for tools and for property keys that the API would refuse.
import { digest } from "../platform/paths.ts";

const MAX_LENGTH = 64;
const HASH_LENGTH = 6;

interface Taken {
  has(name: string): boolean;
}

/** `server__tool`, cleaned. Route calls through a table of these names, never by splitting one. */
export function modelName(server: string, tool: string, taken: Taken): string {
  const [left, right] = [clean(server, /[^\w-]+/), clean(tool, /[^\w-]+/)];
  const name = `${left}__${right}`;
  if (name.length <= MAX_LENGTH && isTelling(left) && isTelling(right) && !taken.has(name)) return name;
  // The tool's name says more than the server's, so the server's gives way first.
  const room = Math.max(16, MAX_LENGTH - HASH_LENGTH - 3 - right.length);
  return withHash(`${left.slice(0, room) || "server"}__${right || "tool"}`, [server, tool], taken);
}

export function isLegalKey(key: string): boolean {
  return /^[\w.-]{1,64}$/.test(key);
}

export function keyAlias(key: string, taken: Taken): string {
  const alias = clean(key, /[^\w.-]+/);
  if (isLegalKey(alias) && isTelling(alias) && !taken.has(alias)) return alias;
  return withHash(alias || "key", [key], taken);
}

function clean(name: string, illegal: RegExp): string {
  const unaccented = name.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return unaccented.split(illegal).filter(Boolean).join("_");
}

function isTelling(name: string): boolean {
  return /[a-z\d]/i.test(name);
}

function withHash(stem: string, identity: string[], taken: Taken): string {
  for (let attempt = 0; ; attempt++) {
    const hash = digest(JSON.stringify([...identity, attempt])).slice(0, HASH_LENGTH);
    const name = `${stem.slice(0, MAX_LENGTH - HASH_LENGTH - 1)}_${hash}`;
    if (!taken.has(name)) return name;
  }
}
