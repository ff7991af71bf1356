// esbuild plugins that keep the bundles quick to start. End-to-end tests run on their output.
import { readFileSync } from "node:fs";

const plugin = (name, setup) => ({ name, setup });

/**
 * Turns imports of outside modules into `require` calls, which wait until the importing module first runs.
 * Importing a built-in also runs all its lazy getters, so that `node:http` loads the whole of fetch.
 */
export const required = (isOutside) =>
  plugin("required", (build) => {
    build.onResolve({ filter: /^[@a-z]/ }, ({ path, kind }) =>
      kind === "import-statement" && isOutside(path) ? { path, namespace: "required" } : undefined,
    );
    build.onLoad({ filter: /./, namespace: "required" }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)});`,
    }));
  });

/** Large packages that few commands use get files of their own, so that the others need not read them. */
export const apart = (files) =>
  plugin("apart", (build) => {
    build.onResolve({ filter: /^[@a-z]/ }, ({ path }) =>
      Object.hasOwn(files, path) ? { path: `./${files[path]}.cjs`, external: true } : undefined,
    );
  });

const UNUSED = {
  // The MCP client's ajv: results are passed on unchecked, so it validates nothing.
  "@modelcontextprotocol/client/_shims":
    "export const CORS_IS_POSSIBLE = false; export class DefaultJsonSchemaValidator {}",
  // minipass-fetch's charset tables: the API speaks UTF-8.
  "iconv-lite": "export {};",
};

export const withoutUnused = plugin("without-unused", (build) => {
  build.onResolve({ filter: /_shims$|^iconv-lite$/ }, ({ path }) =>
    path in UNUSED ? { path, namespace: "unused" } : undefined,
  );
  build.onLoad({ filter: /./, namespace: "unused" }, ({ path }) => ({ contents: UNUSED[path] }));
});

/** Touching the global Headers loads all of Node's fetch, which the Anthropic SDK is given no use for. */
export const lightHeaders = plugin("light-headers", (build) => {
  build.onLoad({ filter: /@anthropic-ai[/\\]sdk[/\\].*\.mjs$/ }, ({ path }) => {
    const source = readFileSync(path, "utf8");
    return /(new|instanceof) Headers\b/.test(source)
      ? { contents: `import { Headers } from "minipass-fetch";${source}` }
      : undefined;
  });
});

const SCHEMA =
  /^(\t?)const (\w+Schema(?:\$\d+)?) = ((?:z[\w$]*|\w+Schema[\w$]*)\.(?:.*|[\s\S]*?\n\1[\])}].*));$/gm;
const LATER = `function later(make) {
  let schema;
  return new Proxy({}, { get: (_, key) => (schema ??= make())[key], has: (_, key) => key in (schema ??= make()) });
}`;

/** The MCP client builds some hundreds of zod schemas as it loads, and a run uses a dozen. Each is built on first use. */
export const lazySchemas = plugin("lazy-schemas", (build) => {
  let count = 0;
  build.onLoad(
    { filter: /@modelcontextprotocol[/\\](core|client)[/\\]dist[/\\](schemas|auth|src)-[\w-]+\.mjs$/ },
    ({ path }) => {
      const contents = readFileSync(path, "utf8").replace(SCHEMA, (_, __, name, value) => {
        count++;
        return `const ${name} = later(() => ${value});`;
      });
      return { contents: `${contents}\n${LATER}` };
    },
  );
  build.onEnd(() =>
    count < 100
      ? { errors: [{ text: "The MCP client's schemas have moved. Update lazySchemas." }] }
      : undefined,
  );
});

/** Reached through two entry points, of which one is lazy, zod would be used before esbuild has initialized it. */
export const oneZod = plugin("one-zod", (build) => {
  build.onResolve({ filter: /^zod$/ }, ({ kind, resolveDir }) =>
    build.resolve("zod/v4", { kind, resolveDir }),
  );
});

/** Leaves out whatever is imported on use. */
export const declarationsOnly = plugin("declarations-only", (build) => {
  build.onResolve({ filter: /./ }, ({ kind }) =>
    kind === "dynamic-import" ? { external: true } : undefined,
  );
});
