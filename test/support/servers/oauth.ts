// An MCP server behind OAuth, with its authorization server, both on loopback. Refresh tokens work once.
import { createHash, randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { listen, scriptedHttp } from "./index.ts";

/** `metadata` changes what the issuer publishes. The returned `issuer` can be changed at any time. */
export async function guarded(metadata = {}, tools = {}) {
  const issuer = {
    access: new Map(),
    refresh: new Map(),
    requests: [],
    life: 3600,
    down: false,
    offlineOnly: false,
    needs: "read",
  };
  const codes = new Map();
  const { origin } = await listen(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, origin);
    const body = await text(request);
    const form = Object.fromEntries(request.method === "GET" ? searchParams : new URLSearchParams(body));
    issuer.requests.push({ pathname, form, headers: request.headers });
    const json = (status, value) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    if (pathname.startsWith("/.well-known/oauth-authorization-server")) {
      return json(200, {
        issuer: origin,
        authorization_endpoint: `${origin}/authorize`,
        token_endpoint: `${origin}/token`,
        registration_endpoint: `${origin}/register`,
        revocation_endpoint: `${origin}/revoke`,
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
        ...metadata,
      });
    }
    if (pathname === "/register") return json(201, { ...JSON.parse(body), client_id: "registered" });
    if (pathname === "/revoke") return json(200, issuer.refresh.delete(form.token));
    if (pathname === "/authorize") {
      const code = randomUUID();
      codes.set(code, form);
      return response
        .writeHead(302, {
          location: `${form.redirect_uri}?${new URLSearchParams({ code, state: form.state })}`,
        })
        .end();
    }
    if (pathname !== "/token") return json(404, {});
    if (issuer.down) return json(503, {});
    const proof = createHash("sha256")
      .update(form.code_verifier ?? "")
      .digest("base64url");
    const scope = {
      authorization_code: codes.get(form.code)?.code_challenge === proof && codes.get(form.code).scope,
      refresh_token: issuer.refresh.get(form.refresh_token),
      client_credentials: request.headers.authorization === `Basic ${btoa("cron:hush-hush")}` && form.scope,
    }[form.grant_type];
    issuer.refresh.delete(form.refresh_token);
    if (!scope) return json(400, { error: "invalid_grant" });
    const [access_token, refresh_token] = [randomUUID(), randomUUID()];
    issuer.access.set(access_token, scope);
    issuer.refresh.set(refresh_token, scope);
    const renews =
      !issuer.offlineOnly || form.refresh_token || codes.get(form.code)?.access_type === "offline";
    json(200, {
      access_token,
      refresh_token: renews ? refresh_token : undefined,
      token_type: "Bearer",
      expires_in: issuer.life,
    });
  });
  issuer.origin = origin;

  const fixture = await scriptedHttp({
    tools: { ping: () => "pong", ...tools },
    gate(request, response) {
      if (request.url === "/metadata") {
        return response.end(
          JSON.stringify({ resource: fixture.entry.url, authorization_servers: [issuer.origin] }),
        );
      }
      const held = issuer.access.get(request.headers.authorization?.slice("Bearer ".length));
      if (held?.split(" ").includes(issuer.needs)) return false;
      const challenge = `Bearer resource_metadata="${fixture.origin}/metadata", scope="${issuer.needs}"`;
      const header = held ? `${challenge}, error="insufficient_scope"` : challenge;
      return response.writeHead(held ? 403 : 401, { "www-authenticate": header }).end();
    },
  });
  const grants = (type) => issuer.requests.filter(({ form }) => form.grant_type === type);
  return { ...fixture, issuer, grants };
}
