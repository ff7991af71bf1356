// TLS to Temporal, set by the variables that its own tools read, and why a handshake failed.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { connect } from "node:tls";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { errorCode } from "../../platform/files.ts";

export interface Tls {
  serverNameOverride?: string;
  serverRootCACertificate?: Buffer;
  clientCertPair?: { crt: Buffer; key: Buffer };
}

const PROBE_MS = 3000;
const CERT = "TEMPORAL_TLS_CLIENT_CERT_PATH";
const KEY = "TEMPORAL_TLS_CLIENT_KEY_PATH";

const refuse = (message: string) => new ToolhelmError("usage", message);

function switchOf(name: string): boolean | undefined {
  const value = process.env[name];
  if (!value) return undefined;
  if (!/^(true|false|1|0)$/i.test(value)) throw refuse(`${name} must be true or false.`);
  return /^(true|1)$/i.test(value);
}

/** From a file or from the variable itself. Temporal's CLI also has an `older` name for each. */
function pemOf<T>(stem: string, older: string, what: string, parse: (pem: Buffer) => T) {
  const names = [`${stem}_PATH`, `${stem}_DATA`, older, `${older}_DATA`].map((end) => `TEMPORAL_TLS_${end}`);
  const [name, other] = names.filter((one) => process.env[one]);
  if (!name) return undefined;
  const value = process.env[name] ?? "";
  if (other && process.env[other] !== value) throw refuse(`Set ${name} or ${other}, and not both.`);
  let pem = Buffer.from(value);
  try {
    if (!name.endsWith("_DATA")) pem = readFileSync(value);
  } catch (error) {
    // The value is not repeated, since it may be a key that was meant for the other variable.
    throw refuse(`Cannot read the file that ${name} names (${errorCode(error)}).`);
  }
  pem = Buffer.from(new TextDecoder().decode(pem));
  try {
    return { name, pem, parsed: parse(pem) };
  } catch {
    throw refuse(`${name} must give ${what} in PEM format.`);
  }
}

/** An API key or any TLS setting turns it on, unless TEMPORAL_TLS is false. */
export function tlsSettings(): Tls | false {
  const wanted = switchOf("TEMPORAL_TLS");
  if (wanted === false) return false;
  if (switchOf("TEMPORAL_TLS_DISABLE_HOST_VERIFICATION"))
    throw refuse(
      "Temporal's SDK always verifies the host. Unset TEMPORAL_TLS_DISABLE_HOST_VERIFICATION, and put the certificate's name in TEMPORAL_TLS_SERVER_NAME.",
    );
  const certificate = (pem: Buffer) => new X509Certificate(pem);
  const ca = pemOf("SERVER_CA_CERT", "CA", "a certificate", certificate);
  const cert = pemOf("CLIENT_CERT", "CERT", "a certificate", certificate);
  const key = pemOf("CLIENT_KEY", "KEY", "a private key with no passphrase,", (pem) => createPrivateKey(pem));
  if (!cert !== !key) throw refuse(`${(cert ?? key)?.name} is set, so ${cert ? KEY : CERT} is needed too.`);
  if (cert && key && !cert.parsed.checkPrivateKey(key.parsed))
    throw refuse(`The key in ${key.name} is not that of the certificate in ${cert.name}.`);
  if (cert && Date.parse(cert.parsed.validTo) < Date.now())
    throw refuse(`The certificate in ${cert.name} expired on ${cert.parsed.validTo}. Renew it.`);
  const name = process.env.TEMPORAL_TLS_SERVER_NAME || undefined;
  if (!(wanted || ca || cert || name || process.env.TEMPORAL_API_KEY)) return false;
  return {
    serverNameOverride: name,
    serverRootCACertificate: ca?.pem,
    clientCertPair: cert && key && { crt: cert.pem, key: key.pem },
  };
}

/** The SDKs say little more than that they could not connect, so one handshake is made to find out why. */
export async function tlsProblem(address: string, tls: Tls | false): Promise<string | undefined> {
  if (!URL.canParse(`tcp://${address}`)) return undefined;
  const { hostname, port } = new URL(`tcp://${address}`);
  const host = hostname.replace(/^\[|\]$/g, "");
  const { serverNameOverride: name = host, serverRootCACertificate: ca, clientCertPair: pair } = tls || {};
  const socket = connect({
    host,
    port: Number(port || 7233),
    servername: isIP(name) ? undefined : name,
    ca,
    cert: pair?.crt,
    key: pair?.key,
    ALPNProtocols: ["h2"],
    timeout: PROBE_MS,
  });
  // In TLS 1.3 a server turns a client down after the handshake, so the probe waits for its first bytes.
  const error = await new Promise<Error | undefined>((resolve) => {
    socket.on("error", resolve).on("end", () => resolve(new Error("closed")));
    for (const event of ["data", "timeout"]) socket.on(event, () => resolve(undefined));
  });
  const [code, secured] = [errorCode(error) ?? "", socket.authorized];
  socket.destroy();

  const wrongName = code === "ERR_TLS_CERT_ALTNAME_INVALID";
  const turnedDown = error && (secured || /^ERR_SSL_.*ALERT/.test(code));
  const untrusted = !turnedDown && /CERT|^UNABLE_TO_/.test(code);
  if (!tls)
    return secured || turnedDown || untrusted
      ? "The server speaks TLS. Set TEMPORAL_TLS=true, and for a private authority TEMPORAL_TLS_SERVER_CA_CERT_PATH."
      : undefined;
  if (wrongName) return `${messageOf(error)}. Put a name that it has in TEMPORAL_TLS_SERVER_NAME.`;
  if (code === "CERT_HAS_EXPIRED") return "The server's certificate has expired.";
  if (untrusted)
    return `The server's certificate is not trusted: ${messageOf(error)}. Give its authority's in TEMPORAL_TLS_SERVER_CA_CERT_PATH.`;
  if (turnedDown)
    return pair
      ? "The server turned down the client certificate. Check that it trusts the authority that signed it."
      : `The server wants a client certificate. Set ${CERT} and ${KEY}.`;
  return ["ERR_SSL_WRONG_VERSION_NUMBER", "ERR_SSL_PACKET_LENGTH_TOO_LONG", "ECONNRESET"].includes(code)
    ? "The server does not answer in TLS. If it has none, set TEMPORAL_TLS=false."
    : undefined;
}
