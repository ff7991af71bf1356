// Checks the addresses given as arguments, and no others, so the model cannot be talked into fetching more.
import { defineTool, z } from "toolhelm/server";

const TIMEOUT_MS = 10_000;

const urls = process.argv.slice(2).flatMap((arg) => arg.split(/,?\s+|,(?=https?:)|,$/).filter(Boolean));
const mistaken = urls.find((url) => !/^https?:$/.test(URL.parse(url)?.protocol ?? ""));
if (mistaken || urls.length === 0) {
  throw new Error(`Give addresses that start with http:// or https://, not "${mistaken ?? ""}".`);
}

export const addresses = defineTool({
  description: "List the addresses to watch.",
  output: z.object({ urls: z.array(z.string()) }),
  readOnly: true,
  run: () => ({ urls }),
});

export const check = defineTool({
  description: "Check whether an address is up. A redirect counts as up, and is not followed.",
  input: z.object({ url: z.enum(urls) }),
  output: z.object({
    up: z.boolean(),
    ms: z.number(),
    status: z.number().optional(),
    error: z.string().optional(),
  }),
  readOnly: true,
  async run({ url }, { signal }) {
    const began = performance.now();
    const elapsed = () => Math.round(performance.now() - began);
    const timeout = AbortSignal.timeout(TIMEOUT_MS);
    try {
      const { status, body } = await fetch(url, {
        redirect: "manual",
        signal: AbortSignal.any([signal, timeout]),
      });
      await body?.cancel();
      return { up: status < 400, ms: elapsed(), status };
    } catch (error) {
      // An address that is down is a finding, not a failure of the tool.
      const { message, cause } = error as Error & { cause?: NodeJS.ErrnoException };
      return {
        up: false,
        ms: elapsed(),
        error: timeout.aborted ? "timed out" : (cause?.code ?? cause?.message ?? message),
      };
    }
  },
});
