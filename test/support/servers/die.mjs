// Preloaded, it kills its process just before the nth change that it makes to a disk, and with DIE_WITH_HOST its parent.
import fs from "node:fs";

let left = Number(process.env.DIE_AT);
const NAMES =
  "appendFile writeFile rename link symlink unlink rm rmdir mkdir fsync utimes lutimes fchmod truncate";
for (const name of NAMES.split(" ").map((one) => `${one}Sync`)) {
  const real = fs[name];
  fs[name] = (...args) => {
    if (--left === 0) {
      if (name === "appendFileSync") real(args[0], args[1].slice(0, args[1].length / 2));
      if (process.env.DIE_WITH_HOST) process.kill(process.ppid, "SIGKILL");
      process.kill(process.pid, "SIGKILL");
    }
    return real(...args);
  };
}
