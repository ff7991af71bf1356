// The one error type for things a user can put right. Anything else that is thrown is a bug.

export type ErrorCode =
  | "usage" // a bad argument, flag or input file
  | "config"
  | "credentials"
  | "servers" // a server that is needed did not start
  | "busy" // the run is in use
  | "storage"; // the journal is damaged or cannot be written

/** Its message names the cause and the fix, and is shown without a stack trace. */
export class ToolhelmError extends Error {
  override readonly name = "ToolhelmError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
