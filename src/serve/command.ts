import type { Command } from "commander";

export function declareServe(_program: Command): void {}
