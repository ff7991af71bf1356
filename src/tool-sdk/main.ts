// How each of our server processes ends.
import { messageOf } from "../core/errors.ts";

/** Exits once `serve` is over, whatever timers or sockets the tools have left open. */
export async function runAndExit(serve: () => Promise<void>): Promise<void> {
  let complaint = "";
  try {
    await serve();
  } catch (error) {
    complaint = `${messageOf(error)}\n`;
  }
  process.stderr.write(complaint, () => process.exit(complaint ? 1 : 0));
}
