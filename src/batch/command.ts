import type { Command } from "commander";

export function declareBatch(_program: Command): void {}
