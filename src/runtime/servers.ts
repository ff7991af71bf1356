// Which servers a session has: the agent's, which are shared, and those that must be its own.
import { join } from "node:path";
import type { Config, ServerConfig } from "../config/types.ts";
import { resolvePath } from "../config/variables.ts";
import { hasLogin, mayLogIn } from "../mcp/oauth/store.ts";
import { type Member, Pool } from "../mcp/pool.ts";
import { openServer } from "../mcp/server.ts";
import type { ServerOptions } from "../mcp/types.ts";
import { spareStateDir } from "../platform/spare-state.ts";
import type { Redactor } from "../policy/redact.ts";
import { memoryRecords, type Records, recordsOf, userKey } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { USERS_FOLDER } from "../tool-sdk/builtin-call.ts";
import { isTracing } from "../tracing/active.ts";

const USER_LOGIN = "this user has none, and gets one with session.login";

export function poolOf(
  members: Member[],
  redactor: Redactor,
  {
    remember = false,
    ...how
  }: Pick<ServerOptions, "logins" | "loginAdvice" | "onWarning"> & { remember?: boolean },
): Pool {
  const onSecret = (value: string, name: string) => redactor.add(value, name);
  return new Pool(members, {
    open: (server) => openServer(server, { ...how, onSecret, tracing: isTracing() }),
    clean: (value) => redactor.clean(value),
    remember,
  });
}

/** For all the users who have no login to a server, so that none of them acts under the agent's. */
export function anonymousPool({ servers }: Config, redactor: Redactor): Pool {
  return poolOf(
    servers.filter(mayLogIn).map((config) => ({ config })),
    redactor,
    { logins: memoryRecords(), loginAdvice: USER_LOGIN },
  );
}

interface Sharing {
  shared: Pool;
  anonymous: Pool;
  records: Records;
  /** The names of the servers that the session brought. */
  brought: string[];
  user: string | undefined;
  onWarning: ServerOptions["onWarning"];
}

/** The servers of a session that has a user, or servers of its own. */
export class SessionServers {
  readonly #config: Config;
  readonly #redactor: Redactor;
  readonly #sharing: Sharing;
  #current: { pool: Pool; shape: string } | undefined;

  constructor(config: Config, redactor: Redactor, sharing: Sharing) {
    [this.#config, this.#redactor, this.#sharing] = [config, redactor, sharing];
  }

  /** For the next message. The user may have logged in since the last, in any session. */
  async pool(): Promise<Pool> {
    const { records, user, onWarning } = this.#sharing;
    const logins = recordsOf(records, user);
    const members = await Promise.all(this.#config.servers.map((config) => this.#memberFor(config, logins)));
    const shape = members.map(({ from }) => Boolean(from)).join();
    if (this.#current?.shape !== shape) {
      await this.close();
      const loginAdvice = user === undefined ? undefined : USER_LOGIN;
      this.#current = { shape, pool: poolOf(members, this.#redactor, { logins, loginAdvice, onWarning }) };
    }
    this.#current.pool.revive();
    return this.#current.pool;
  }

  async close(): Promise<void> {
    await this.#current?.pool.close();
  }

  async #memberFor(config: ServerConfig, logins: Records): Promise<Member> {
    const { shared, anonymous, brought, user } = this.#sharing;
    const from = brought.includes(config.name) ? undefined : shared;
    if (user === undefined) return { config, from };
    if (config.builtin === "memory")
      return { config: withEnv(config, { TOOLHELM_USER: userKey(user) }), from, copy: true };
    if (!from || !mayLogIn(config)) return { config, from };
    return { config, from: (await hasLogin(config, logins)) ? undefined : anonymous };
  }
}

/** Tells the servers that fence off toolhelm's state where else that is: a store, users' notes, the config. */
export function withFences(config: Config, store: Store): Config {
  const needsUndo = !store.local && config.servers.some(({ builtin }) => builtin);
  const storeDir = store.dir ?? (needsUndo ? spareStateDir() : undefined);
  const notes = config.servers.flatMap(({ builtin, launch }) =>
    builtin === "memory" && launch.transport === "stdio" && launch.args[1]
      ? join(resolvePath(launch.cwd, launch.args[1]), USERS_FOLDER)
      : [],
  );
  const servers = config.servers.map((server) => {
    const { builtin, module, sandbox } = server;
    const paths = [
      builtin || module || sandbox ? (storeDir ?? []) : [],
      builtin === "files" ? notes : [],
    ].flat();
    return withEnv(server, {
      ...(paths.length > 0 && { TOOLHELM_PRIVATE: JSON.stringify(paths) }),
      ...(builtin && storeDir && { TOOLHELM_STORE: storeDir }),
      ...(builtin === "files" && config.path && { TOOLHELM_CONFIG: config.path }),
    });
  });
  return { ...config, servers };
}

function withEnv(config: ServerConfig, env: Record<string, string>): ServerConfig {
  const { launch } = config;
  return launch.transport === "stdio"
    ? { ...config, launch: { ...launch, env: { ...launch.env, ...env } } }
    : config;
}
