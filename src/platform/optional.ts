// Finds packages that toolhelm does not install by itself, or says what to install.
import { createRequire } from "node:module";
import { join } from "node:path";
import { ToolhelmError } from "../core/errors.ts";
import { errorCode } from "./files.ts";
import { packageFile } from "./paths.ts";

/**
 * The main file of package `name`, installed beside toolhelm or in the current project.
 * `feature` starts the sentence that says it is missing, and `install` is what to give to npm.
 */
export function resolveOptional(name: string, feature: string, install = name): string {
  for (const from of [packageFile("package.json"), join(process.cwd(), "package.json")]) {
    try {
      return createRequire(from).resolve(name);
    } catch (error) {
      if (errorCode(error) !== "MODULE_NOT_FOUND") throw error;
    }
  }
  throw new ToolhelmError("config", `${feature} needs the package ${name}. Run \`npm install ${install}\`.`);
}
