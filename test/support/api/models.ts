// What differs between models. A name that is not Claude's gets the traits of the current ones.

const MIN_CACHEABLE = {
  "opus-4-8": 1024,
  "opus-4-7": 2048,
  "opus-4-6": 4096,
  "opus-4-5": 4096,
  "sonnet-5": 1024,
  "sonnet-4-6": 1024,
  "haiku-4-5": 4096,
};

export function traitsOf(model) {
  const [name = "", line = "sonnet", major = "5", minor = "0"] =
    /(opus|sonnet|haiku|fable|mythos)-(\d)(?:-(\d)\b)?/.exec(model) ?? [];
  const version = name ? Number(`${major}.${minor}`) : 5.6;
  const fable = line === "fable" || line === "mythos";
  const alwaysThinks = fable || (version >= 5.5 && line !== "haiku");
  const old = version < 4.6;
  return {
    window: old ? 200_000 : 1_000_000,
    maxOutput: old ? 64_000 : 128_000,
    maxMedia: old ? 100 : 600,
    minCacheable: MIN_CACHEABLE[name] ?? 512,
    efforts:
      name === "haiku-4-5"
        ? []
        : ["low", "medium", "high", ...(version >= 4.6 ? ["max"] : []), ...(version > 4.6 ? ["xhigh"] : [])],
    prefill: old,
    forcedChoice: !alwaysThinks || version === 5,
    systemRole: version >= 4.8 && name !== "sonnet-5",
    thinking: Object.entries({
      enabled: version < 4.7,
      adaptive: !old,
      disabled: !alwaysThinks,
      between_tools: name === "sonnet-5-5",
    }).flatMap(([type, allowed]) => (allowed ? [type] : [])),
  };
}
