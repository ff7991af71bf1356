// The workflow's bundle must be made by the installed SDK. That takes webpack, so it is done once and kept.
import { join } from "node:path";
import { readText, readTextIfThere, writePrivate } from "../../platform/files.ts";
import { digest, packageFile, stateDir } from "../../platform/paths.ts";
import type { WorkerSdk } from "./sdk.ts";

export async function workflowBundle(sdk: WorkerSdk): Promise<{ code: string }> {
  const workflowsPath = packageFile("dist", "workflow.js");
  const path = join(stateDir(), "cache", `workflow-${digest(sdk.version + readText(workflowsPath))}.js`);
  const kept = readTextIfThere(path);
  if (kept) return { code: kept };
  const { code } = await sdk.bundleWorkflowCode({
    workflowsPath,
    logger: new sdk.DefaultLogger("ERROR"),
    // Temporal may be installed in the project while toolhelm is installed elsewhere.
    webpackConfigHook: (config) => ({
      ...config,
      resolve: { ...config.resolve, modules: [...(config.resolve?.modules ?? []), ...sdk.modulePaths] },
    }),
  });
  writePrivate(path, code);
  return { code };
}
