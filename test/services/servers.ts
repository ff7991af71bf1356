// Starts PostgreSQL and Temporal on loopback, each in a folder of its own. A missing program is an error.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";

const run = promisify(execFile);
const DEBIAN = "/usr/lib/postgresql";
export const PASSWORD = "pw-for-tests-only";

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export async function startPostgres() {
  // Not under TMPDIR, which the postgres user cannot enter.
  const dir = mkdtempSync("/tmp/toolhelm-pg-");
  chmodSync(dir, 0o777);
  writeFileSync(join(dir, "password"), PASSWORD, { mode: 0o644 });
  const newest = existsSync(DEBIAN) && Math.max(...readdirSync(DEBIAN).map(Number));
  const tool = (name, ...args) => {
    const command = [newest ? `${DEBIAN}/${newest}/bin/${name}` : name, "-D", join(dir, "data"), ...args];
    // PostgreSQL refuses to run as root.
    const [file, ...rest] =
      process.getuid() === 0 ? ["runuser", "-u", "postgres", "--", ...command] : command;
    return run(file, rest, { cwd: dir });
  };
  const port = await freePort();
  const start = () =>
    tool("pg_ctl", "start", "-w", "-l", join(dir, "log"), "-o", `-h 127.0.0.1 -p ${port} -k ${dir}`);
  const crash = () => tool("pg_ctl", "stop", "-w", "-m", "immediate");
  await tool("initdb", "-N", "-E", "UTF8", "-U", "agent", "-A", "scram-sha-256", `--pwfile=${dir}/password`);
  await start();

  const urlOf = (name) => `postgres://agent:${PASSWORD}@127.0.0.1:${port}/${name}`;
  let count = 0;
  return {
    start,
    crash,
    /** As in a failover. */
    async readOnly(on) {
      await sql(urlOf("postgres"), `ALTER SYSTEM SET default_transaction_read_only = ${on}`);
      await tool("pg_ctl", "reload");
      await sleep(200);
    },
    /** The address of a new, empty database. */
    async database() {
      const name = `test${++count}`;
      await sql(urlOf("postgres"), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    stop: () => crash().finally(() => rmSync(dir, { recursive: true, force: true })),
  };
}

export async function sql(url, text) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

/** Another process may take one of the server's ports between its choosing and its using it. */
export async function startTemporal(wanted = undefined, tries = 3) {
  const [program, port] = [process.env.TEMPORAL_BIN || "temporal", wanted ?? (await freePort())];
  const address = `127.0.0.1:${port}`;
  const env = { PATH: process.env.PATH, HOME: process.env.HOME, TEMPORAL_VERSION_CHECK_DISABLED: "1" };
  const args = ["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", `${port}`];
  const quick = ["--dynamic-config-value", "history.transferProcessorMaxPollRPS=1000"];
  const child = spawn(program, [...args, ...quick], { env, stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  child.stderr.on("data", (text) => {
    log = (log + text).slice(-2000);
  });
  await once(child, "spawn").catch(() => {
    throw new Error("These tests need Temporal's CLI: put `temporal` on PATH, or its path in TEMPORAL_BIN.");
  });
  const exited = once(child, "exit");
  const cli = (...words) => run(program, [...words, "--address", address], { env });
  while (!(await cli("operator", "namespace", "describe", "-n", "default").catch(() => false))) {
    if (child.exitCode !== null && tries > 1) return startTemporal(wanted, tries - 1);
    if (child.exitCode !== null) throw new Error(`The Temporal server did not start: ${log}`);
    await sleep(200);
  }
  return { address, cli, pid: child.pid, stop: () => child.kill("SIGKILL") && exited };
}
