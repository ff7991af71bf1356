// Which servers a session has: the agent's, which are shared, and those that must be its own.
import type { Config, ServerConfig } from "../config/types.ts";
import { hasLogin, mayLogIn } from "../mcp/oauth/store.ts";
import { type Member, Pool } from "../mcp/pool.ts";
import { openServer } from "../mcp/server.ts";
import type { Redactor } from "../policy/redact.ts";
import { memoryRecords, type Records, recordsOf, userKey } from "../store/records.ts";
import { isTracing } from "../tracing/active.ts";

export function poolOf(members: Member[], redactor: Redactor, logins: Records, remember = false): Pool {
  const onSecret = (value: string, name: string) => redactor.add(value, name);
  return new Pool(members, {
    open: (server) => openServer(server, { onSecret, logins, tracing: isTracing() }),
    clean: (value) => redactor.clean(value),
    remember,
  });
}

/** For all the users who have no login to a server, so that none of them acts under the agent's. */
export function anonymousPool({ servers }: Config, redactor: Redactor): Pool {
  return poolOf(
    servers.filter(mayLogIn).map((config) => ({ config })),
    redactor,
    memoryRecords(),
  );
}

interface Sharing {
  shared: Pool;
  anonymous: Pool;
  records: Records;
  /** The names of the servers that the session brought. */
  brought: string[];
  user: string | undefined;
}

export async function sessionPool({ servers }: Config, redactor: Redactor, sharing: Sharing): Promise<Pool> {
  const { shared, anonymous, brought, user } = sharing;
  const logins = recordsOf(sharing.records, user);
  async function memberFor(config: ServerConfig): Promise<Member> {
    const own = brought.includes(config.name);
    if (user === undefined) return { config, from: own ? undefined : shared };
    if (config.builtin === "memory")
      return {
        config: withEnv(config, { TOOLHELM_USER: userKey(user) }),
        from: own ? undefined : shared,
        copy: true,
      };
    if (own) return { config };
    if (!mayLogIn(config)) return { config, from: shared };
    return { config, from: (await hasLogin(config, logins)) ? undefined : anonymous };
  }
  return poolOf(await Promise.all(servers.map(memberFor)), redactor, logins);
}

/** Tells the servers that fence off toolhelm's state where else that is. */
export function hidingStore(config: Config, dir: string | undefined): Config {
  if (dir === undefined) return config;
  const fences = ({ builtin, module, sandbox }: ServerConfig) => builtin || module || sandbox;
  return {
    ...config,
    servers: config.servers.map((it) => (fences(it) ? withEnv(it, { TOOLHELM_STORE: dir }) : it)),
  };
}

function withEnv(config: ServerConfig, env: Record<string, string>): ServerConfig {
  const { launch } = config;
  return launch.transport === "stdio"
    ? { ...config, launch: { ...launch, env: { ...launch.env, ...env } } }
    : config;
}
