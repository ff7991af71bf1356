import { defineConfig } from "vitest/config";

const project = (name, more = {}) => ({
  extends: true,
  test: { name, include: [`test/${name}/**/*.test.ts`], ...more },
});

// Extra certificates double the start-up of every child process, and `npm test` needs none.
const env = { NODE_EXTRA_CA_CERTS: "" };
// These need fresh modules: they register a global tracer provider, or import helpers that add hooks.
const ALONE = ["test/{tracing,config,serve,server,servers}/**/*.test.ts", "test/mcp/protocol.test.ts"];
// Tests run without these, but uv and go may need them to fetch packages.
const proxies = Object.fromEntries(Object.entries(process.env).filter(([name]) => /_proxy$/i.test(name)));

export default defineConfig({
  test: {
    globalSetup: "test/support/build.ts",
    setupFiles: "test/support/isolate.ts",
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Most tests wait on child processes, so more workers than cores pay off.
    maxWorkers: 3,
    projects: [
      project("default", {
        include: ["test/**/*.test.ts"],
        exclude: ["test/{services,models,conformance,soak}/**", "**/node_modules/**", ...ALONE],
        // Files share a worker's modules, which spares loading the SDKs for each.
        isolate: false,
        env,
      }),
      project("alone", { include: ALONE, env }),
      project("services", { provide: { proxies } }),
      project("models", { testTimeout: 600_000, hookTimeout: 1_800_000 }),
      project("soak"),
      project("conformance"),
    ],
  },
});
