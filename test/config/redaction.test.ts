// What is hidden, and what is left alone, given a config.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Redactor } from "../../src/policy/redact.ts";
import { load, loadFirst } from "./helpers.ts";

const cleanerOf = ({ secrets }) => {
  const redactor = new Redactor(secrets);
  return (text) => redactor.clean(text);
};
const cleaner = (env, files = {}) => cleanerOf(load({ mcpServers: { s: { command: "x", env } } }, files));

test.each([
  [{}, "TOKEN_EXPIRY_MS=86400000", "id,amount\n1,1864000005\n2,86400000\nTOKEN_EXPIRY_MS=86400000"],
  [{}, "DB_PASSWORD=12345678", "order 12345678, total: 12345678, 912345678"],
  [{}, "PIN_SECRET=4815162342", "14815162342 and 48151623420"],
  [{}, "KEY_COLUMN=customer_id\nJWT_ALGORITHM=HS256", "select customer_id from t; alg=HS256"],
  [
    { DB: "postgres://inventory:inventory@h/x" },
    "",
    "inventory_items, Inventory, the inventory, key: inventory",
  ],
  [{ DB: "postgres://app_user:app_user@h/x" }, "", "owner: app_user"],
  [{ DB: "postgres://me:shop_data@h/shop_data" }, "", "use shop_data;"],
  [{ PASSWORD: "shop_data" }, "", "shop_data_items, old_shop_data"],
  [{ API_KEY: "x", PASSWORD: "admin" }, "", "token = x; role: admin; mailto:admin@example.com"],
])("with %j and %j, data is left alone", (env, dotenv, data) => {
  expect(cleaner(env, { ".env": dotenv })(data)).toBe(data);
});

test.each(["inventory", "12345678", "s3cr"])("%s is hidden where it is given as a password", (secret) => {
  const clean = cleaner({ DB_PASSWORD: secret });
  const places = [
    "postgres://me:%@h/x",
    "me:%@tcp(h)/x",
    "host=h password=% user=me",
    '{"DB_PASSWORD": "%"}',
    JSON.stringify('{"DB_PASSWORD":"%"}'),
    "export DB_PASSWORD='%'",
    "  password: %",
    '["--password", "%"]',
    "run --password %",
    "run -password %",
  ];
  for (const place of places) {
    const hidden = place.replace("%", "[toolhelm-redacted:DB_PASSWORD]");
    expect([clean(place.replace("%", secret)), clean(hidden)]).toEqual([hidden, hidden]);
  }
});

test.each([
  "Zq81-hidden-77Xw",
  "supersecret",
  "xkqzjwpt",
  "correcthorsebatterystaple",
  "open-sesame",
  "4815162342",
])("%s is hidden wherever it stands", (secret) => {
  const clean = cleaner({ PASSWORD: secret });
  for (const place of ["%", "denied for %.", "a\\n%", "me%3A%", "mysql -p%"])
    expect(clean(place.replace(/%(?!3A)/, secret))).not.toContain(secret);
});

test.each(["shop", "app_user", "a"])(
  "the password %s is hidden in an address where it is the user's name too",
  (name) => {
    const address = `postgres://${name}:${name}@h/x`;
    expect(cleaner({ DB: address })(address)).toMatch(
      new RegExp(`^postgres://${name}:?\\[toolhelm-redacted:DB]@?h/x$`),
    );
  },
);

test("each line of a key is hidden, since a search finds one", () => {
  const lines = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASC", "BKcwggSjAgEAAoIBAQC7+VJTUt9Us8cK"];
  const clean = cleaner({ PRIVATE_KEY: `-----BEGIN KEY-----\n${lines.join("\n")}\n-----END KEY-----` });
  expect(clean(`copy.txt:3: ${lines[1]}`)).toBe("copy.txt:3: [toolhelm-redacted:PRIVATE_KEY]");
});

test.each([
  [
    "agent.config.json",
    `{
      "_comment": "was password=hidden0a",
      "mcpServers": {
        // "old": { "command": "x", "env": { "API_TOKEN": "hidden0b" } },
        "off": { "command": "x", "env": { "TOKEN": "hidden0c" }, "envFile": "off.env", "disabled": true },
        "chat": {
          "command": "x",
          "args": ["--webhook", "https://h.example/api/hidden0d"],
          "env": { "NOTIFY": "https://hooks.example.com/services/T01/B02/hidden0eAbCdEfGh12345678" }
        },
        "db": { "command": "x", "env": { "DSN": "host=h password=hidden0f#1&2 user=me" } },
        "zap": { "url": "https://h/s/hidden0gAbCdEfGh12345678/mcp" }
      }
    }`,
  ],
  [
    ".claude.json",
    {
      mcpServers: {
        a: { command: "x" },
        ws: { type: "ws", url: "wss://h", headers: { Authorization: "hidden1a" } },
      },
      projects: { "/elsewhere": { mcpServers: { b: { command: "x", args: ["--token", "hidden1b"] } } } },
    },
  ],
  [
    "config.toml",
    '[mcp_servers.a]\ncommand = "x"\n# env = { TOKEN = "hidden2a" }\nenv = { SECRET = "hidden2b" }',
  ],
])("%s can be read without a secret that it holds", (name, text) => {
  const config = loadFirst({ [name]: text, "off.env": "OFF_TOKEN=hidden3a" });
  const shown = cleanerOf(config)(
    readFileSync(config.path, "utf8") + (name.startsWith("agent") ? "hidden3a" : ""),
  );
  expect(shown).not.toMatch(/hidden\d|#1&2/);
  expect(shown).toContain("command");
});
