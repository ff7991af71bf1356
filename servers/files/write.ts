// The write tool.
import { lstatSync } from "node:fs";
import { dirname } from "node:path";
import { z } from "toolhelm/server";
import { changesOf } from "../../src/tool-sdk/builtin.ts";
import { requireRegular } from "./open.ts";
import { Reach } from "./reach.ts";
import { shown, writable } from "./scope.ts";
import { Seen } from "./seen.ts";
import { fileTool } from "./tool.ts";

export const writeInput = z.object({ path: z.string(), content: z.string() });

export const write = fileTool({
  description: "Create or replace a text file, making its folders.",
  input: writeInput,
  run({ path, content }, context) {
    if (path.endsWith("/"))
      throw new Error(`${path} names a folder. Folders are made when a file goes in them.`);
    const real = new Reach(context).require(writable(path));
    if (lstatSync(real, { throwIfNoEntry: false })) requireRegular(real, lstatSync(real));
    const [changes, seen] = [changesOf(context), new Seen(context)];
    const bytes = Buffer.from(content);
    changes.makeFolder(dirname(real));
    return changes.locking([real], async () => {
      const old = lstatSync(real, { throwIfNoEntry: false });
      await seen.requireUnchanged(real);
      await changes.write(real, bytes);
      await seen.note(real, bytes);
      return `${old ? "Replaced" : "Created"} ${shown(real)} (${bytes.length} bytes).`;
    });
  },
});
