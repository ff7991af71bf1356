// Temporal over TLS. Its development server has none, so a relay on loopback ends it, as a load balancer would.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createServer } from "node:tls";
import { expect, test, vi } from "vitest";
import { folder } from "../support/folder.ts";
import { useServices } from "./cluster.ts";
import { fleet, relay } from "./fleet.ts";

const services = useServices();
vi.setConfig({ testTimeout: 180_000 });

async function secured(requestCert) {
  const dir = folder();
  const path = (name) => join(dir, name);
  const text = (name) => readFileSync(path(name), "utf8");
  const issue = (name, by = "") => {
    const leaf = `-CA ${by}.pem -CAkey ${by}.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:${name}.test`;
    const args = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.pem ${by && leaf}`;
    execFileSync("openssl", args.trim().split(" "), { cwd: dir, stdio: "ignore" });
  };
  for (const [name, by] of [["ca"], ["other"], ["temporal", "ca"], ["client", "ca"], ["stranger", "other"]])
    issue(name, by);
  const options = { key: text("temporal.key"), cert: text("temporal.pem"), ca: text("ca.pem"), requestCert };
  const { address } = await relay(services.temporal.address.split(":")[1], (handle) =>
    createServer({ ...options, ALPNProtocols: ["h2"] }, handle),
  );
  const trusting = {
    TOOLHELM_TEMPORAL: address,
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: path("ca.pem"),
    TEMPORAL_TLS_SERVER_NAME: "temporal.test",
  };
  const as = (name, key = name) => ({
    ...trusting,
    TEMPORAL_TLS_CLIENT_CERT_PATH: path(`${name}.pem`),
    TEMPORAL_TLS_CLIENT_KEY_PATH: path(`${key}.key`),
  });
  return { address, path, text, trusting, as };
}

test("a run passes over TLS", async () => {
  const [{ trusting }, { worker, run }] = [await secured(false), await fleet(services, ["Hello."])];
  await worker([], trusting);
  expect(await run("go", trusting)).toMatchObject({ code: 0, json: { answer: "Hello." } });
});

test("and with client certificates, from files or variables, under either name", async () => {
  const [tls, { worker, run }] = [await secured(true), await fleet(services, () => "Hello.")];
  await worker([], tls.as("client"));
  const saved = (name) => `\ufeff${tls.text(name).replaceAll("\n", "\r\n")}`;
  for (const client of [
    { TEMPORAL_TLS_CLIENT_CERT_DATA: saved("client.pem"), TEMPORAL_TLS_CLIENT_KEY_DATA: saved("client.key") },
    { TEMPORAL_TLS_CERT: tls.path("client.pem"), TEMPORAL_TLS_KEY: tls.path("client.key") },
  ])
    expect(await run("go", { ...tls.trusting, ...client })).toMatchObject({ code: 0 });
});

test("what is wrong is named, to a worker and to a submitter", async () => {
  const [tls, { onQueue }] = [await secured(true), await fleet(services, [])];
  const good = tls.as("client");
  const cases = [
    [{ TOOLHELM_TEMPORAL: tls.address }, 3, /speaks TLS/],
    [{ TEMPORAL_TLS: "true" }, 3, /does not answer in TLS/],
    [{ ...good, TEMPORAL_TLS_SERVER_CA_CERT_PATH: tls.path("other.pem") }, 3, /not trusted/],
    [{ ...good, TEMPORAL_TLS_SERVER_NAME: "" }, 3, /Put a name that it has in TEMPORAL_TLS_SERVER_NAME/],
    [tls.trusting, 3, /wants a client certificate/],
    [tls.as("stranger"), 3, /turned down the client certificate/],
    [tls.as("client", "stranger"), 2, /is not that of the certificate/],
    [{ ...good, TEMPORAL_TLS_CLIENT_KEY_PATH: "" }, 2, /TEMPORAL_TLS_CLIENT_KEY_PATH is needed too/],
    [{ ...good, TEMPORAL_TLS_CLIENT_KEY_PATH: tls.text("client.key") }, 2, /Cannot read the file that/],
    [{ ...good, TEMPORAL_TLS_CLIENT_CERT_PATH: tls.path("client.key") }, 2, /must give a certificate in PEM/],
  ];
  for (const [env, code, words] of cases) {
    const ends = await Promise.all([["worker"], ["run", "go"]].map((args) => onQueue(args, env).done));
    expect.soft(ends).toMatchObject(Array(2).fill({ code, stderr: expect.stringMatching(words) }));
    expect(JSON.stringify(ends)).not.toContain("PRIVATE KEY");
  }
});
