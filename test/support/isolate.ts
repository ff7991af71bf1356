// Runs before every test file: no real credential, endpoint or stored state is in reach.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, vi } from "vitest";

const before = { ...process.env };
for (const name of Object.keys(process.env)) {
  if (/^(ANTHROPIC_|AWS_|GOOGLE_|CLOUD_ML_|OTEL_|XDG_|TOOLHELM_|(HTTPS?|ALL|NO)_PROXY$)/i.test(name))
    delete process.env[name];
}
const scratch = realpathSync(mkdtempSync(join(tmpdir(), "th-")));
process.env.TMPDIR = scratch;
process.env.HOME = mkdtempSync(join(scratch, "home-"));
process.env.TOOLHELM_HOME = join(process.env.HOME, "state");
// Nothing listens on this port, so a test that forgets its stand-in fails and stays on this machine.
process.env.ANTHROPIC_BASE_URL = "http://127.0.0.1:9";

// The next file runs in the same process.
afterAll(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
  for (const name of Object.keys(process.env)) if (!(name in before)) delete process.env[name];
  Object.assign(process.env, before);
  rmSync(scratch, { recursive: true, force: true });
});
