import { describe, expect, test } from "vitest";
import { load, refusal, server, setEnv } from "./helpers.ts";

const VALUE = "Zq81-hidden-77Xw";
const secretsOf = (entry, files = {}) => [...load({ mcpServers: { s: entry } }, files).secrets.keys()];

describe("secrets", () => {
  test.each([
    { command: "x", env: { GITHUB_TOKEN: VALUE } },
    { command: "x", env: { dbPassword: "${PLAIN}" } },
    { command: "x", env: { PGPASSWORD: VALUE } },
    { command: "x", env: { ANY: "${MY_KEY}" } },
    { command: "x", env: { DATABASE_URL: `postgres://me:${VALUE}@db/x` } },
    { command: "x", env: { HEADERS: `{"Authorization": "Bearer ${VALUE}"}` } },
    { command: "x", args: ["--api-key", VALUE] },
    { command: "x", args: [`--token=${VALUE}`] },
    { command: "x", args: ["-e", `API_KEY=${VALUE}`] },
    { command: "x", args: ["--header", `X-Team: ${VALUE}`] },
    { command: "x", env: { TOKEN: VALUE }, disabled: true },
    { command: "x", args: ["--token", "${PLAIN}", "--secret", "${UNSET}"], disabled: true },
    { command: "x", args: [`host=db password=${VALUE} dbname=x`] },
    { command: "x", args: [`password='${VALUE}' host=db`] },
    { command: "x", env: { DSN: `Server=db;User Id=me;Password=${VALUE};` } },
    { command: "x", env: { DSN: `Driver={SQL};PWD={${VALUE}}` } },
    { command: "x", env: { DSN: `db:6379,password=${VALUE},ssl=true` } },
    { command: "x", env: { DSN: `me:${VALUE}@tcp(db:3306)/x` } },
    { command: "x", env: { OPTIONS: `{"user": "me", "apiKey": "${VALUE}"}` } },
    { command: "x", env: { DSN: `jdbc:oracle:thin:me/${VALUE}@db:1521/x` } },
    { command: "sh", args: ["-c", `server --port 80 --token ${VALUE} && true`] },
    { command: "x", args: ["--user", `me@example.com:${VALUE}`] },
    { command: "x", args: ["-p127.0.0.1:8080:80", "-permission-mode", `-p${VALUE}`] },
    { url: "https://h/${MY_KEY}/mcp" },
    { url: `https://h/mcp?a=1&apiKey=${VALUE}` },
    { url: "https://h", headers: { Authorization: "Bearer ${PLAIN}" } },
    { url: "https://h", headers: { "X-Custom": VALUE } },
    { url: "https://h", oauth: { clientId: "some-client-id", clientSecret: VALUE } },
  ])("found in %j", (entry) => {
    setEnv({ PLAIN: VALUE, MY_KEY: VALUE });
    expect(secretsOf(entry)).toEqual([VALUE]);
  });

  test("each goes by its variable's name", () => {
    setEnv({ DOCS: VALUE });
    const mcpServers = {
      a: { url: "https://h", headers: { Authorization: "Bearer ${DOCS}" } },
      b: { command: "x", envFile: "b.env" },
    };
    const files = { "b.env": "B_SECRET=in-the-env-file", ".env": "UNUSED_TOKEN=in-the-dot-env" };
    expect(Object.fromEntries(load({ mcpServers }, files).secrets)).toEqual({
      [VALUE]: "DOCS",
      "in-the-env-file": "B_SECRET",
      "in-the-dot-env": "UNUSED_TOKEN",
    });
  });

  test("a URL's password is known in each form that it travels in", () => {
    expect(secretsOf({ url: "https://me:long%40password@h" })).toEqual([
      "long%40password",
      "long@password",
      btoa("me:long@password"),
    ]);
  });

  test("a password with an unescaped slash is found whole", () => {
    const env = { DB: "postgres://me:Zq81/k4#Lm@77Xw@db/x" };
    expect(secretsOf({ command: "x", env })).toEqual(["Zq81/k4#Lm@77Xw"]);
  });

  test("ordinary values are not secrets", () => {
    const env = {
      DEBUG: "1",
      TOKEN_EXPIRY_MS: "86400000",
      AUTH_STRATEGY: "single-sign-on",
      SHEET: "https://docs.example.com/d/1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74/edit",
      FILTER: "key=customer_2024",
      LOG_LEVEL: "informational",
      KEYBOARD: "us-international",
      AUTHOR: "Somebody Somewhere",
      SORT_KEY: "created_at",
      CONFLUENCE_SPACE_KEY: "ENGINEERING2",
      REGISTRY: "http://host:4873/@scope/name",
      START: "server --token $TOKEN_OF_MINE, or see the --password option",
      MAX_TOKENS: "100000000",
      TOKEN_FILE: "tokens/github",
      AUTH_URL: "https://example.com/login",
      SSH_KEY: "/home/me/.ssh/id_ed25519",
      GOOGLE_APPLICATION_CREDENTIALS: "keys/service.json",
      POSTGRES_PASSWORD: "postgres",
      HERE: "${PWD}",
    };
    expect(
      secretsOf({
        command: "x",
        env,
        args: ["--no-auth", "some-folder", "-u", "www-data:www-data", "@scope/some-long-package"],
      }),
    ).toEqual([]);
    const headers = {
      "Content-Type": "application/json",
      Accept: "text/event-stream",
      "X-Env": "production",
    };
    expect(secretsOf({ url: "https://example.com/mcp?mode=read-only", headers })).toEqual([]);
  });
});

describe("the Anthropic credential", () => {
  const KEY = "dummy-anthropic/key";

  test("may come from .env, unless the environment has one", () => {
    const files = { ".env": `ANTHROPIC_API_KEY=${KEY}` };
    expect(load({}, files).anthropicKey).toBe(KEY);
    setEnv({ ANTHROPIC_AUTH_TOKEN: "dummy-token" });
    expect(load({}, files).anthropicKey).toBeUndefined();
    setEnv({ ANTHROPIC_API_KEY: "dummy-from-shell" });
    const config = load({}, files);
    expect(config.anthropicKey).toBe("dummy-from-shell");
    expect([...config.secrets.keys()].sort()).toEqual([KEY, "dummy-from-shell", "dummy-token"]);
  });

  test(".env cannot move the endpoint", () => {
    setEnv({ ANTHROPIC_BASE_URL: undefined });
    const config = load({}, { ".env": "ANTHROPIC_BASE_URL=http://127.0.0.1:1" });
    expect([config.baseURL, process.env.ANTHROPIC_BASE_URL]).toEqual([undefined, undefined]);
    expect(config.warnings).toEqual([expect.stringContaining("ANTHROPIC_BASE_URL in .env does not apply")]);
  });

  const places = (text) => [
    { baseURL: "http://h", apiKey: text },
    { baseURL: `http://h/${text}` },
    { mcpServers: { s: { url: `http://h/?k=${text}` } } },
    { mcpServers: { s: { url: "http://h", headers: { A: `Bearer ${text}` } } } },
    { mcpServers: { s: { url: "http://h", oauth: { clientSecret: text } } } },
    { mcpServers: { s: { command: "x", args: [text] } } },
  ];
  const spellings = [
    "${ANTHROPIC_API_KEY}",
    "${env:ANTHROPIC_AUTH_TOKEN}",
    "${COPY}",
    "${U:-${COPY}}",
    "${file:key}",
  ];
  test.each([...spellings, KEY, encodeURIComponent(KEY), "dummy-${REST}"])("is refused as %s", (text) => {
    setEnv({ ANTHROPIC_API_KEY: KEY, ANTHROPIC_AUTH_TOKEN: "t", COPY: KEY, REST: KEY.slice(6) });
    for (const config of places(text)) {
      const message = refusal(() => load(config, { key: KEY }));
      expect(message).toContain("holds the Anthropic credential");
      expect(message).not.toContain(KEY);
    }
  });

  test("reaches a stdio server only when its env names it", () => {
    setEnv({ ANTHROPIC_API_KEY: KEY, COPY: KEY });
    expect(server({ command: "x", env: { K: "${ANTHROPIC_API_KEY}" } }).launch.env).toEqual({ K: KEY });
    expect(refusal(() => server({ command: "x", env: { K: "${COPY}" } }))).toContain("under another name");
    const files = { ".env": `ANTHROPIC_API_KEY=other\nALIAS=${KEY}\nKEPT=1` };
    const config = load({ mcpServers: { s: { command: "x", envFile: ".env" } } }, files);
    expect(config.servers[0].launch.env).toEqual({ KEPT: "1" });
    expect(config.warnings).toEqual([expect.stringContaining("not passed on")]);
  });
});
