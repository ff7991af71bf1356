// Tells a .pem file of public certificates from one that may hold a key.
import { X509Certificate } from "node:crypto";
import { lstatSync, readFileSync } from "node:fs";

const MOST_BYTES = 1024 * 1024;
const BLOCK = /-----BEGIN CERTIFICATE-----([A-Za-z\d+/=\s]+)-----END CERTIFICATE-----/g;

/** Every byte must be part of a certificate, since even a comment may be a passphrase. */
export function holdsOnlyCertificates(path: string): boolean {
  try {
    const stats = lstatSync(path);
    if (!stats.isFile() || stats.size === 0 || stats.size > MOST_BYTES) return false;
    const rest = readFileSync(path, "utf8").replace(BLOCK, (block, body: string) =>
      new X509Certificate(Buffer.from(body, "base64")).raw.toString("base64") === body.replace(/\s/g, "")
        ? ""
        : block,
    );
    return rest.trim() === "";
  } catch {
    return false;
  }
}
