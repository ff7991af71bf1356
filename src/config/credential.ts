// Finds the Anthropic credential, and recognises it wherever a config might send it.
import { unescape as unescapeUrl } from "node:querystring";
import type { Variables } from "./env-file.ts";
import { AUTH_SCHEME, MIN_SECRET_LENGTH } from "./secrets.ts";

export const CREDENTIAL_VARIABLES = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];
/** The clouds' packages read these from the environment. */
export const CLOUD_SECRETS = [
  "AWS_SECRET_ACCESS_KEY",
  "AWS_SESSION_TOKEN",
  "AWS_BEARER_TOKEN_BEDROCK",
  "ANTHROPIC_FOUNDRY_API_KEY",
];

export interface Credential {
  /** The API key to use, if there is one. */
  key: string | undefined;
  /** Every value that it has, used or overridden, and its variable. */
  values: Map<string, string>;
  /** Whether the text holds it: plainly, percent-encoded, or as Basic authentication. */
  isIn(text: string): boolean;
}

export function findCredential(dotenv: Variables): Credential {
  const values = new Map<string, string>();
  for (const name of CREDENTIAL_VARIABLES) {
    for (const value of [process.env[name], dotenv.get(name)])
      if (value?.trim()) values.set(value.trim(), name);
  }
  const [key, token] = CREDENTIAL_VARIABLES.map((name) => process.env[name]?.trim());
  return {
    key: key || (token ? undefined : dotenv.get("ANTHROPIC_API_KEY")?.trim() || undefined),
    values,
    isIn(text) {
      const bare = text.trim().replace(AUTH_SCHEME, "");
      const forms = [text, unescapeUrl(text), Buffer.from(bare, "base64").toString()];
      // A stand-in such as "x" is in many texts by chance.
      return [...values.keys()].some(
        (value) => value.length >= MIN_SECRET_LENGTH && forms.some((form) => form.includes(value)),
      );
    },
  };
}
