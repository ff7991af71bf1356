// 0.1.0 found its state folder with env-paths, which the test that builds that release needs too.
import envPaths from "env-paths";
import { afterEach, expect, test, vi } from "vitest";
import { stateDir } from "../../src/platform/paths.ts";

afterEach(() => vi.unstubAllEnvs());

test.each(["", "/data"])("with XDG_DATA_HOME=%s, the state folder is where 0.1.0 had it", (XDG_DATA_HOME) => {
  vi.stubEnv("TOOLHELM_HOME", "");
  vi.stubEnv("XDG_DATA_HOME", XDG_DATA_HOME);
  expect(stateDir()).toBe(envPaths("toolhelm", { suffix: "" }).data);
});
