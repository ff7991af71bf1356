// The few variables that a server inherits. Anything else, keys above all, must be given in its `env`.

const INHERITED = new Set(
  [
    "HOME LOGNAME PATH SHELL TERM USER",
    "LANG LANGUAGE TZ",
    "TMPDIR TEMP TMP",
    // How many served agents stand above this process.
    "TOOLHELM_DEPTH",
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY NODE_USE_ENV_PROXY",
    "NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE",
    "XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR DISPLAY WAYLAND_DISPLAY",
    "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA",
    "PROGRAMFILES PROGRAMFILES(X86) SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE WINDIR",
  ].flatMap((names) => names.split(" ")),
);

export function serverEnvironment(own: Record<string, string>): NodeJS.ProcessEnv {
  // Windows ignores case, so an inherited Path would compete with the server's own PATH.
  const replaced = new Set(process.platform === "win32" ? Object.keys(own).map((n) => n.toUpperCase()) : []);
  const basic = Object.entries(process.env).filter(([name]) => {
    const upper = name.toUpperCase();
    return (INHERITED.has(upper) || name.startsWith("LC_")) && !replaced.has(upper);
  });
  return { ...Object.fromEntries(basic), ...own };
}
