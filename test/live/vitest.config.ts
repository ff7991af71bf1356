// Apart from the main config, so that no other test command can spend a key's money.
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/live/*.live.ts"],
    globalSetup: "test/support/build.ts",
    setupFiles: ["test/live/keep-key.ts", "test/support/isolate.ts"],
    sequence: { setupFiles: "list" },
    testTimeout: 300_000,
    disableConsoleIntercept: true,
  },
});
