// Runs before the set-up that clears the environment, and keeps what reaches the API.
const NAMES = [
  "ANTHROPIC_API_KEY",
  "ANTHROPIC_BASE_URL",
  "ANTHROPIC_WORKSPACE_ID",
  "HTTPS_PROXY",
  "https_proxy",
];

globalThis.liveEnv =
  import.meta.env.MODE === "stand-in"
    ? undefined
    : Object.fromEntries(NAMES.flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : [])));
