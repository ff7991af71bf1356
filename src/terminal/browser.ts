import { spawn } from "node:child_process";

/** Tries to show a web page. The caller has printed its address, so failing is harmless. */
export function openInBrowser(url: string): void {
  if (!/^https?:\/\//i.test(url)) return;
  // No shell sees the address.
  const byPlatform: Record<string, string[]> = {
    darwin: ["open"],
    win32: ["rundll32", "url.dll,FileProtocolHandler"],
  };
  const [command = "xdg-open", ...args] = process.env.BROWSER
    ? [process.env.BROWSER]
    : (byPlatform[process.platform] ?? []);
  spawn(command, [...args, url], { stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}
