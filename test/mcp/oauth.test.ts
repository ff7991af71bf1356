import { execFile } from "node:child_process";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test, vi } from "vitest";
import * as oauth from "../../src/mcp/oauth/login.ts";
import { loginKey } from "../../src/mcp/oauth/store.ts";
import { listen, serverConfig } from "../support/servers/index.ts";
import { guarded } from "../support/servers/oauth.ts";
import { bundle } from "./bundle.ts";
import { logins, open, textOf } from "./support.ts";

const login = (config, options) => oauth.login(config, logins(), options);
const logout = (config) => oauth.logout(config, logins());
const loginPath = (config) => join(process.env.TOOLHELM_HOME, loginKey(config));
const browser = { openUrl: async (url) => void (await fetch(url)) };
const redirectOf = async (url) => (await fetch(url, { redirect: "manual" })).headers.get("location");

async function start(settings = {}, metadata = {}) {
  const fixture = await guarded(metadata);
  const entry = { ...fixture.entry, ...settings };
  const onSecret = vi.fn();
  return { ...fixture, config: serverConfig(entry), server: open(entry, { onSecret }), onSecret };
}
const ping = async (server) => textOf(await server.call("ping", {}));
const needsLogin = { kind: "unsent", message: expect.stringContaining("run `toolhelm login fixture`") };

describe("logging in", () => {
  test("a run asks for a login, works after one, and asks again after a logout", async () => {
    const { server, config, issuer, onSecret } = await start({ headers: { "X-Key": "k" } });
    expect((await server.list()).failure).toBe("The server needs a login: run `toolhelm login fixture`.");
    expect(issuer.requests).toEqual([]);

    await login(config, browser);
    expect(await ping(server)).toBe("pong");
    expect(statSync(loginPath(config)).mode & 0o777).toBe(0o600);
    expect(statSync(dirname(loginPath(config))).mode & 0o777).toBe(0o700);
    expect(onSecret).toHaveBeenCalledWith([...issuer.access.keys()][0], "fixture.access_token");
    expect(onSecret).toHaveBeenCalledWith([...issuer.refresh.keys()][0], "fixture.refresh_token");
    expect(issuer.requests.filter(({ headers }) => headers["x-key"])).toEqual([]);

    expect(await logout(config)).toBe(true);
    expect([existsSync(loginPath(config)), issuer.refresh.size]).toEqual([false, 0]);
    expect(await logout(config)).toBe(false);
  });

  test("a pasted address does the browser's job, if it is from this login", async () => {
    const { server, config } = await start();
    let page = "";
    const openUrl = (url) => {
      page = url;
    };
    const forged = async () => (await redirectOf(page)).replace("state=", "state=x");
    await expect(login(config, { openUrl, pasted: forged })).rejects.toThrow(/not the address/);
    await login(config, { openUrl, pasted: async () => `  "${await redirectOf(page)}"\r\n` });
    expect(await ping(server)).toBe("pong");
  });

  test("the callback ignores a request with the wrong state, and ends the wait for a paste", async () => {
    const { config } = await start();
    const pasted = vi.fn(() => new Promise(() => {}));
    const visit = async (url) => {
      const address = await redirectOf(url);
      expect((await fetch(address.replace("state=", "state=x"))).status).toBe(400);
      await fetch(address);
    };
    await login(config, { openUrl: (url) => void visit(url), pasted });
    expect(pasted.mock.calls[0][0].aborted).toBe(true);
  });

  test("a refusal or an interrupt leaves the earlier login in place", async () => {
    const { server, config } = await start();
    await login(config, browser);
    const deny = async (url) =>
      void (await fetch((await redirectOf(url)).replace(/code=[^&]*/, "error=access_denied")));
    await expect(login(config, { openUrl: deny })).rejects.toMatchObject({
      code: "credentials",
      message: expect.stringContaining("access_denied"),
    });
    const controller = new AbortController();
    await expect(
      login(config, { openUrl: () => controller.abort(), signal: controller.signal }),
    ).rejects.toThrow(/aborted/);
    expect(await ping(server)).toBe("pong");
  });

  test("a configured client is used without registration, and its secret is never written or sent elsewhere", async () => {
    const oauth = { clientId: "mine", clientSecret: "hush-hush" };
    const { server, config, issuer, grants } = await start({ oauth }, { registration_endpoint: undefined });
    await login(config, browser);
    issuer.access.clear();
    expect(await ping(server)).toBe("pong");
    expect(grants("refresh_token")[0].headers.authorization).toBe(`Basic ${btoa("mine:hush-hush")}`);
    expect(readFileSync(loginPath(config), "utf8")).not.toContain("hush-hush");
    issuer.origin = (await guarded()).issuer.origin;
    await expect(login(config, browser)).rejects.toThrow(/now points to.*log out of fixture/);
  });

  test.each([
    [{ registration_endpoint: undefined }, /set oauth.clientId/],
    [{ code_challenge_methods_supported: undefined }, /PKCE/],
    [{ authorization_endpoint: "file://localhost/bin/sh" }, /not an https address/],
  ])("an issuer with %o is refused before any page opens", async (metadata, message) => {
    const { config } = await start({}, metadata);
    const openUrl = vi.fn();
    await expect(login(config, { openUrl })).rejects.toThrow(message);
    expect(openUrl).not.toHaveBeenCalled();
  });

  test("a stdio server, a server without OAuth and a busy port are each explained", async () => {
    const { origin } = await listen((_, response) => response.writeHead(404).end());
    await expect(login(serverConfig({ command: "x" }), browser)).rejects.toThrow(/has no url/);
    await expect(login(serverConfig({ url: origin }), browser)).rejects.toThrow(/no OAuth metadata/);
    const { config } = await start({ oauth: { callbackPort: Number(new URL(origin).port) } });
    await expect(login(config, browser)).rejects.toThrow(/oauth.callbackPort/);
  });
});

describe("an issuer with ways of its own", () => {
  const withOauth = (config, oauth) => ({ ...config, oauth });

  test.each([
    ["http://localhost:PORT/oauth/back", {}],
    ["http://localhost:PORT", {}],
    ["http://localhost/back", { fixed: true }],
  ])("a client registered as %s is sent back there", async (pattern, { fixed }) => {
    const { origin, stop } = await listen(() => {});
    await stop();
    const { port } = new URL(origin);
    const redirectUri = pattern.replace("PORT", port);
    const { server, config, grants } = await start({
      oauth: { clientId: "mine", redirectUri, callbackPort: fixed && Number(port) },
    });
    await login(config, browser);
    expect(grants("authorization_code")[0].form.redirect_uri).toBe(
      fixed ? `http://localhost:${port}/back` : redirectUri,
    );
    expect(await ping(server)).toBe("pong");
  });

  test("one that is listed under another name needs oauth.issuer, and exactly that", async () => {
    const { server, config, issuer } = await start();
    const name = issuer.origin;
    issuer.origin += "/tenant";
    await expect(login(config, browser)).rejects.toThrow(`set oauth.issuer to "${name}"`);
    await expect(login(withOauth(config, { issuer: `${name}/x` }), browser)).rejects.toThrow(
      /oauth.issuer is/,
    );
    await login(withOauth(config, { issuer: name }), browser);
    issuer.access.clear();
    expect(await ping(server)).toBe("pong");
  });

  test("the setting does not let another origin pass for the issuer", async () => {
    const { config } = await start(
      { oauth: { issuer: "https://issuer.test" } },
      { issuer: "https://issuer.test" },
    );
    await expect(login(config, browser)).rejects.toThrow(/names it https:\/\/issuer.test.$/);
  });

  test("S256 that is not advertised needs oauth.assumePkce, which does not overrule a list without it", async () => {
    const { server, config } = await start({}, { code_challenge_methods_supported: undefined });
    await expect(login(config, browser)).rejects.toThrow(/set oauth.assumePkce/);
    await login(withOauth(config, { assumePkce: true }), browser);
    expect(await ping(server)).toBe("pong");
    const plain = await start(
      { oauth: { assumePkce: true } },
      { code_challenge_methods_supported: ["plain"] },
    );
    await expect(login(plain.config, browser)).rejects.toThrow(/PKCE/);
  });

  test("a login that cannot be renewed says so, and oauth.authorizationParams mends it", async () => {
    const { server, config, issuer } = await start();
    issuer.offlineOnly = true;
    expect(await login(config, browser)).toContain("oauth.authorizationParams");
    issuer.access.clear();
    expect((await ping(server)).message).toMatch(/toolhelm login.*oauth.authorizationParams/);
    expect(
      await login(withOauth(config, { authorizationParams: { access_type: "offline" } }), browser),
    ).toBeUndefined();
    issuer.access.clear();
    expect(await ping(server)).toBe("pong");
    await expect(login(withOauth(config, { authorizationParams: { state: "x" } }), browser)).rejects.toThrow(
      /Take "state" out/,
    );
  });
});

test("cookies outlast a renewal, and end with their login", async () => {
  const visit = (_, { request, response }) =>
    response.setHeader("set-cookie", "who=me") && (request.headers.cookie ?? "none");
  const { entry, issuer } = await guarded({}, { visit });
  const [config, server] = [serverConfig(entry), open(entry)];
  const cookie = async () => textOf(await server.call("visit", {}));
  await login(config, browser);
  await cookie();
  issuer.access.clear();
  expect(await cookie()).toBe("who=me");
  await login(config, browser);
  expect(await cookie()).toBe("none");
});

describe("renewing", () => {
  test("parallel calls share one refresh", async () => {
    const { server, config, issuer, grants, calls } = await start();
    await login(config, browser);
    await server.list();
    issuer.access.clear();
    expect(await Promise.all([server, server, server].map(ping))).toEqual(["pong", "pong", "pong"]);
    expect([grants("refresh_token").length, calls().length]).toEqual([1, 3]);
  });

  test("so do five processes", async () => {
    const { config, issuer, grants } = await start();
    await login(config, browser);
    issuer.access.clear();
    const program = await bundle(`
      import { openServer } from "./src/mcp/server.ts";
      import { fileRecords } from "./src/store/records.ts";
      const server = openServer(${JSON.stringify(config)}, { logins: fileRecords(process.env.TOOLHELM_HOME) });
      process.stdout.write((await server.call("ping", {})).kind);
      await server.close();`);
    const runs = await Promise.all(
      Array.from({ length: 5 }, () => promisify(execFile)(process.execPath, [program])),
    );
    expect(runs).toEqual(Array(5).fill({ stdout: "result", stderr: "" }));
    expect(grants("refresh_token")).toHaveLength(1);
  });

  test("a token is renewed when its time is up, without waiting to be refused", async () => {
    const { server, config, issuer, grants } = await start();
    issuer.life = 0.001;
    await login(config, browser);
    issuer.life = 3600;
    expect(await ping(server)).toBe("pong");
    expect(grants("refresh_token")).toHaveLength(1);
  });

  test("an outage at the issuer keeps the login, and a revocation ends it", async () => {
    const { server, config, issuer, grants } = await start();
    await login(config, browser);
    await server.list();
    issuer.access.clear();
    issuer.down = true;
    expect(await ping(server)).toMatchObject({
      kind: "unsent",
      message: expect.stringContaining("Could not get a token"),
    });
    issuer.down = false;
    expect(await ping(server)).toBe("pong");
    issuer.access.clear();
    issuer.refresh.clear();
    expect([await ping(server), await ping(server)]).toMatchObject([needsLogin, needsLogin]);
    expect(grants("refresh_token")).toHaveLength(3);
  });

  test("a missing scope is added at the next login, which a running host picks up", async () => {
    const { server, config, issuer } = await start();
    await login(config, browser);
    await server.list();
    issuer.needs = "write";
    expect(await ping(server)).toMatchObject(needsLogin);
    await login(config, browser);
    expect([...issuer.access.values()]).toEqual(["read", "read write"]);
    expect(await ping(server)).toBe("pong");
  });

  test("client credentials need no login, and widen their scope by themselves", async () => {
    const oauth = { grant: "client_credentials", clientId: "cron", clientSecret: "hush-hush" };
    const { server, issuer } = await start({ oauth });
    expect(await ping(server)).toBe("pong");
    issuer.needs = "write";
    expect(await ping(server)).toBe("pong");
    const wrong = await start({ oauth: { ...oauth, clientSecret: "wrong" } });
    expect((await wrong.server.list()).failure).toMatch(/Could not get a token.*invalid_grant/);
  });

  test("a damaged store means no login, and a newer one is left alone", async () => {
    const { server, config } = await start();
    await login(config, browser);
    writeFileSync(loginPath(config), '{"version":1,"gra');
    expect(await ping(server)).toMatchObject(needsLogin);
    writeFileSync(loginPath(config), '{"version":2}');
    await expect(login(config, browser)).rejects.toThrow(/newer toolhelm/);
  });
});
