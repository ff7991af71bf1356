// Turns a user's file of tools, and the files that it imports, into the text of one module.
import { readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, extname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { BuildFailure, Loader, Message, Plugin } from "esbuild";
import { ToolhelmError } from "../core/errors.ts";
import { packageFile } from "../platform/paths.ts";

export async function compile(file: string): Promise<string> {
  const esbuild = await import("esbuild");
  const url = JSON.stringify(pathToFileURL(file).href);
  try {
    const { outputFiles } = await esbuild.build({
      entryPoints: [file],
      absWorkingDir: dirname(file),
      outfile: "tools.js",
      write: false,
      bundle: true,
      format: "esm",
      platform: "node",
      target: `node${process.versions.node}`,
      // Packages are run by Node, so they must be found as Node finds them.
      conditions: [],
      keepNames: true,
      sourcemap: "inline",
      sourcesContent: false,
      sourceRoot: new URL(".", pathToFileURL(file)).href,
      banner: { js: `const require = process.getBuiltinModule("module").createRequire(${url});` },
      plugins: [packages, ownLocation],
      logLevel: "silent",
    });
    return outputFiles.map(({ text }) => text).join("");
  } catch (error) {
    const { errors } = error as Partial<BuildFailure>;
    if (!errors) throw error;
    throw new ToolhelmError("usage", errors.map((message) => describe(message, file)).join("\n"));
  } finally {
    // Its helper process would otherwise stay for as long as the server does.
    await esbuild.stop();
  }
}

function describe({ location, text }: Message, entry: string): string {
  if (!location) return `${entry}: ${text}`;
  return `${resolve(dirname(entry), location.file)}:${location.line}:${location.column + 1}: ${text}`;
}

/** Leaves installed packages to Node, and supplies the two that need no install. */
const packages: Plugin = {
  name: "packages",
  setup(build) {
    const ours = packageFile("dist", "server.js");
    const external = (path: string, kind: string) => ({
      path: kind.startsWith("require") ? path : pathToFileURL(path).href,
      external: true,
    });

    build.onResolve({ filter: /^[^./]/ }, async ({ path, kind, importer, resolveDir, pluginData }) => {
      if (pluginData === packages || kind === "entry-point" || isBuiltin(path)) return undefined;
      if (path === "toolhelm/server") return external(ours, kind);
      const found = await build.resolve(path, { kind, importer, resolveDir, pluginData: packages });
      if (!found.path) return /^zod(\/v4)?$/.test(path) ? { path: "zod", namespace: "our-zod" } : undefined;
      return /[/\\]node_modules[/\\].*\.([cm]?js|node)$/.test(found.path)
        ? external(found.path, kind)
        : undefined;
    });

    build.onLoad({ filter: /^/, namespace: "our-zod" }, async () => {
      const { z } = (await import(pathToFileURL(ours).href)) as typeof import("./index.ts");
      const names = Object.keys(z).filter((name) => name !== "z" && name !== "default");
      const exports = names.map((name) => `const _${name} = z.${name}; export { _${name} as ${name} };`);
      return {
        contents: `import { z } from "toolhelm/server"; export { z, z as default }; ${exports.join("")}`,
      };
    });
  },
};

/** Bundled together, files would lose track of where they are. */
const ownLocation: Plugin = {
  name: "own-location",
  setup(build) {
    build.onLoad({ filter: /\.[cm]?[jt]sx?$/, namespace: "file" }, async ({ path }) => {
      const source = readFileSync(path, "utf8");
      if (!/import\.meta|__dirname|__filename/.test(source)) return undefined;
      const meta = { url: pathToFileURL(path).href, filename: path, dirname: dirname(path) };
      const define = {
        "import.meta": JSON.stringify(meta),
        __filename: JSON.stringify(meta.filename),
        __dirname: JSON.stringify(meta.dirname),
      };
      const loader = extname(path).replace(/^\.[cm]?/, "") as Loader;
      return build.esbuild
        .transform(source, { loader, define, sourcefile: meta.url, sourcemap: "inline" })
        .then(
          ({ code }) => ({ contents: code }),
          // The bundler then reads the file itself, and reports the mistake like any other.
          () => undefined,
        );
    });
  },
};
