// What `toolhelm run TASK` and `toolhelm resume ID MESSAGE` do, through the library.
import { readFileSync } from "node:fs";
import { createAgent } from "../../../dist/index.js";

const [command, first, second] = process.argv.slice(2);
const agent = createAgent();
const result = await (command === "run"
  ? agent.run(first + readFileSync(0, "utf8"))
  : agent.resume(first, second));
console.log(result.answer || result.reason);
await agent.close();
