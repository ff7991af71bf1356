import { defineConfig } from "vitest/config";

const project = (name, include, exclude = []) => ({ extends: true, test: { name, include, exclude } });

export default defineConfig({
  test: {
    globalSetup: "test/support/build.ts",
    setupFiles: "test/support/isolate.ts",
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Most tests wait on child processes, so more workers than cores pay off.
    maxWorkers: 3,
    projects: [
      project(
        "default",
        ["test/**/*.test.ts"],
        ["test/{services,conformance,soak}/**", "**/node_modules/**"],
      ),
      project("services", ["test/services/**/*.test.ts"]),
      project("soak", ["test/soak/**/*.test.ts"]),
      project("conformance", ["test/conformance/**/*.test.ts"]),
    ],
  },
});
