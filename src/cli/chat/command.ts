import type { Command } from "commander";

export function declareChat(_program: Command): void {}
