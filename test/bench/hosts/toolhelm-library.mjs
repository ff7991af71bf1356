// toolhelm as a library, with its defaults.
import { createAgent } from "../../../dist/index.js";
import { config, maxTurns, task } from "./job.mjs";

const agent = await createAgent({ ...config, limits: { ...config.limits, maxTurns } });
const result = await agent.run(task);
console.log(result.answer);
await agent.close();
