import type { Command } from "commander";

export function declareEvals(_program: Command): void {}
