// Loaded only where the environment names a proxy.
import { EnvHttpProxyAgent } from "undici";
import { patientFetch } from "./patient-fetch.ts";

export const throughProxy = patientFetch((options) => {
  // A proxy is for the way out, and could not reach this machine's own servers.
  const noProxy = process.env.no_proxy ?? process.env.NO_PROXY ?? "localhost,127.0.0.1,[::1]";
  return new EnvHttpProxyAgent({ ...options, noProxy });
});
