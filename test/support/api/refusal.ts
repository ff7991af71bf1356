// How the stand-in says no: an error that carries the API's status, type and details.

const TYPES = {
  400: "invalid_request_error",
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  529: "overloaded_error",
};

export class Refusal extends Error {
  answer;
  constructor(message, more = {}) {
    super(message);
    this.answer = { status: 400, message, ...more };
  }
}

export function refuse(message, more?): never {
  throw new Refusal(message, more);
}

export function errorBody({
  status,
  type = TYPES[status] ?? "api_error",
  message = type,
  errorCode,
  details,
}) {
  const all = errorCode ? { error_code: errorCode, ...details } : details;
  return { type: "error", error: { type, message, details: all }, request_id: "req_standin" };
}

export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

const kindOf = (value) => (Array.isArray(value) ? "list" : isObject(value) ? "dictionary" : typeof value);

/** Checks an object against `{ field: "kind" }`. A kind may be "a|b" or "any"; a final "?" makes it optional. */
export function checkFields(value, fields, path) {
  if (!isObject(value)) refuse(`${path || "body"}: Input should be a valid dictionary`);
  const at = (key) => (path ? `${path}.${key}` : key);
  for (const key in value)
    if (!Object.hasOwn(fields, key)) refuse(`${at(key)}: Extra inputs are not permitted`);
  for (const key in fields) {
    const kinds = fields[key].replace("?", "");
    if (value[key] == null) {
      if (kinds === fields[key]) refuse(`${at(key)}: Field required`);
    } else if (kinds !== "any" && !kinds.split("|").includes(kindOf(value[key]))) {
      refuse(`${at(key)}: Input should be a valid ${kinds}`);
    }
  }
}

export function checkOneOf(value, allowed, path) {
  if (!allowed.includes(value)) refuse(`${path}: Input should be one of ${allowed.join(", ")}`);
}
