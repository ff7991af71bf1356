// `login` and `logout` through the built command.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { BIN, project } from "../support/cli.ts";
import { guarded } from "../support/servers/oauth.ts";

test.skipIf(process.platform === "win32")("a browser login lasts until logout", async () => {
  const { entry, issuer } = await guarded();
  const files = { browser: `#!${process.execPath}\nfetch(process.argv[2]);\n` };
  const { cli, start, dir } = project({ mcpServers: { s: entry } }, { files });
  const BROWSER = join(dir, "browser");
  chmodSync(BROWSER, 0o755);

  const login = await start(["login", "s", "--json"], { env: { BROWSER } }).done;
  expect(login).toMatchObject({ code: 0, json: { server: "s", loggedIn: true } });
  expect(await cli("call", "s.ping")).toMatchObject({ code: 0, stdout: "pong" });
  expect(await cli("logout", "s")).toMatchObject({ code: 0, stdout: "Logged out of s.\n" });
  expect(issuer.refresh.size).toBe(0);
  expect(await cli("call", "s.ping")).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("toolhelm login s"),
  });
});

test.skipIf(process.platform === "win32")(
  "login names the settings for a redirect and for a renewal",
  async () => {
    const { entry, issuer } = await guarded();
    issuer.offlineOnly = true;
    const files = { browser: `#!${process.execPath}\nfetch(process.argv[2]);\n` };
    const { start, dir } = project(
      { mcpServers: { s: { ...entry, oauth: { clientId: "mine" } } } },
      { files },
    );
    chmodSync(join(dir, "browser"), 0o755);
    expect(await start(["login", "s"], { env: { BROWSER: join(dir, "browser") } }).done).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/set oauth.redirectUri.*no refresh token/s),
    });
  },
);

test("a pasted address logs in, and the command ends with its input still open", async () => {
  const { entry, grants } = await guarded();
  const { dir, env } = project({ mcpServers: { s: entry } });
  const child = spawn(process.execPath, [BIN, "login", "s", "--no-browser"], { cwd: dir, env });
  onTestFinished(() => void child.kill());
  let said = "";
  child.stderr.on("data", (text) => {
    said += text;
  });
  await vi.waitFor(() => expect(said).toContain("Paste"), 20_000);
  const page = await fetch(/^http\S+/m.exec(said)[0], { redirect: "manual" });
  child.stdin.write(` ${page.headers.get("location")} \r\n`);
  expect(await once(child, "exit")).toEqual([0, null]);
  expect(grants("authorization_code")).toHaveLength(1);
});
