// Clients for Bedrock, Vertex and Foundry, from Anthropic's own packages, which are loaded on use.

import { createRequire } from "node:module";
import type { Config } from "../config/types.ts";
import { ToolhelmError } from "../core/errors.ts";
import type { Provider } from "../core/facts.ts";
import { resolveOptional } from "../platform/optional.ts";
import { patientFetch } from "../platform/patient-fetch.ts";
import { proxyFetch } from "../platform/proxy.ts";
import { type Client, commonOptions } from "./client.ts";
import { PROVIDER_NAMES, vertexRegion } from "./endpoint.ts";
import { exactClient } from "./exact-client.ts";
import { followingRedirects } from "./redirects.ts";

interface Packages {
  bedrock: typeof import("@anthropic-ai/bedrock-sdk");
  vertex: typeof import("@anthropic-ai/vertex-sdk");
  foundry: typeof import("@anthropic-ai/foundry-sdk");
}

function load<Cloud extends keyof Packages>(cloud: Cloud): Packages[Cloud] {
  return createRequire(import.meta.url)(resolveOptional(`@anthropic-ai/${cloud}-sdk`, PROVIDER_NAMES[cloud]));
}

/** Each package finds its cloud's credentials as that cloud's own tools do. */
export async function cloudClient(cloud: Exclude<Provider, "anthropic">, config: Config): Promise<Client> {
  const { baseURL, apiKey, region } = config;
  const { env } = process;
  const refuse = (message: string) => new ToolhelmError("config", message);
  // A config from elsewhere could otherwise send the user's cloud credentials anywhere.
  if (baseURL !== undefined && (apiKey === undefined || cloud === "vertex")) {
    throw refuse(
      `The credentials for ${PROVIDER_NAMES[cloud]} never go to baseURL. For a private endpoint, set ANTHROPIC_${cloud.toUpperCase()}_BASE_URL in the environment.`,
    );
  }
  const options = {
    ...commonOptions(config, true),
    baseURL,
    fetch: followingRedirects((await proxyFetch()) ?? patientFetch()),
  };
  switch (cloud) {
    case "bedrock": {
      const awsRegion = region ?? (env.AWS_REGION || env.AWS_DEFAULT_REGION || undefined);
      return new (load(cloud).AnthropicBedrock)({ ...options, apiKey, awsRegion });
    }
    case "vertex": {
      const projectId = env.ANTHROPIC_VERTEX_PROJECT_ID || env.GOOGLE_CLOUD_PROJECT || undefined;
      return exactClient(
        options.fetch,
        (fetch) =>
          new (load(cloud).AnthropicVertex)({ ...options, fetch, projectId, region: vertexRegion(region) }),
      );
    }
    case "foundry": {
      const { AnthropicFoundry } = load(cloud);
      const address = baseURL ?? env.ANTHROPIC_FOUNDRY_BASE_URL;
      if (!(apiKey ?? env.ANTHROPIC_FOUNDRY_API_KEY) || !(address ?? env.ANTHROPIC_FOUNDRY_RESOURCE))
        throw refuse(
          "Microsoft Foundry needs ANTHROPIC_FOUNDRY_RESOURCE and ANTHROPIC_FOUNDRY_API_KEY in the environment.",
        );
      return exactClient(
        options.fetch,
        (fetch) => new AnthropicFoundry({ ...options, fetch, apiKey, ...(address && { resource: "" }) }),
      );
    }
  }
}
