// esbuild plugins that keep the bundles quick to start. They choose what goes in which file, and change no source.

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
    build.onResolve({ filter: /^[@a-z]/ }, ({ path, kind }) =>
      kind !== "entry-point" && Object.hasOwn(files, path)
        ? { path: `./${files[path]}.cjs`, external: true }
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
