// Who takes part, and the arguments that Node starts each with.
import { join } from "node:path";

const script = (name, more = {}) => ({
  name,
  args: (task, config, turns) => [join(import.meta.dirname, `hosts/${name}.mjs`), task, config, turns],
  ...more,
});
const bin = join(import.meta.dirname, "../../dist/bin.cjs");

export const CONTESTANTS = [
  {
    name: "toolhelm-cli",
    args: (task, config, turns) => [bin, "run", task, "-c", config, "--max-turns", turns],
    ours: true,
  },
  script("toolhelm-library", { ours: true }),
  ...["tool-runner", "vercel", "agent-sdk", "openai-agents", "langchain"].map((name) => script(name)),
];
