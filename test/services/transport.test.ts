// The lighter HTTP client must do all that people count on from Node's own. This needs openssl.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { scriptedHttp } from "../support/servers/index.ts";

async function portOf(server) {
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => server.close().closeAllConnections());
  return server.address().port;
}

test("a private CA, a compressed stream, and one connection for many turns", async () => {
  const dir = folder();
  const [key, cert] = [join(dir, "key.pem"), join(dir, "cert.pem")];
  const subject = ["-subj", "/CN=stand-in", "-addext", "subjectAltName=IP:127.0.0.1"];
  execFileSync(
    "openssl",
    ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...subject],
    { stdio: "ignore" },
  );
  const api = await standIn([use("nothing", {}), "héllo"]);
  let connections = 0;
  const gateway = createTlsServer(
    { key: readFileSync(key), cert: readFileSync(cert) },
    async (request, response) => {
      const headers = {
        authorization: request.headers.authorization,
        "anthropic-version": request.headers["anthropic-version"],
      };
      const answer = await fetch(api.url + request.url, {
        method: "POST",
        headers,
        body: await buffer(request),
      });
      response.writeHead(answer.status, { "content-type": "text/event-stream", "content-encoding": "gzip" });
      response.end(gzipSync(await answer.text()));
    },
  ).on("secureConnection", () => connections++);
  const env = { ANTHROPIC_BASE_URL: `https://127.0.0.1:${await portOf(gateway)}` };
  const { start } = project({ retry: { attempts: 1 } }, { api, env });
  expect(await start(["run", "go"], { env: { NODE_EXTRA_CA_CERTS: cert } }).done).toMatchObject({
    code: 6,
    stdout: "héllo\n",
  });
  expect(connections).toBe(1);
  expect(await start(["run", "go"]).done).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/self.signed[\s\S]*NODE_EXTRA_CA_CERTS/),
  });
});

test("the API and HTTP servers are reached through the environment's proxy", async () => {
  const server = await scriptedHttp({ tools: { ping: () => "pong" } });
  const api = await standIn((_, { turn }) => (turn ? "done" : use("s__ping", {})));
  const tunnels = new Set();
  const proxy = createServer().on("connect", (request, socket) => {
    tunnels.add(`http://${request.url}`);
    const onward = connect(request.url.split(":")[1], "127.0.0.1", () =>
      socket.write("HTTP/1.1 200 OK\r\n\r\n"),
    );
    socket
      .on("error", () => onward.destroy())
      .pipe(onward.on("error", () => socket.destroy()))
      .pipe(socket);
  });
  const env = { HTTP_PROXY: `http://127.0.0.1:${await portOf(proxy)}` };
  const { start } = project({ mcpServers: { s: server.entry }, permissions: { allow: ["*"] } }, { api, env });
  expect(await start(["run", "go"]).done).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("✓ s.ping"),
  });
  expect(tunnels.size).toBe(0);
  expect(await start(["run", "go"], { env: { NO_PROXY: "other.invalid" } }).done).toMatchObject({ code: 0 });
  expect(tunnels).toEqual(new Set([api.url, server.origin]));
});
