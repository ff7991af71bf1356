// Runs before every test file: no real credential, endpoint or stored state is in reach.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";

for (const name of Object.keys(process.env)) {
  if (/^(ANTHROPIC_|OTEL_|XDG_|TOOLHELM_|(HTTPS?|ALL|NO)_PROXY$)/i.test(name)) delete process.env[name];
}
const scratch = realpathSync(mkdtempSync(join(tmpdir(), "th-")));
process.env.TMPDIR = scratch;
process.env.HOME = mkdtempSync(join(scratch, "home-"));
// Nothing listens on this port, so a test that forgets its stand-in fails and stays on this machine.
process.env.ANTHROPIC_BASE_URL = "http://127.0.0.1:9";

afterAll(() => {
  process.env.TMPDIR = join(scratch, "..");
  rmSync(scratch, { recursive: true, force: true });
});
