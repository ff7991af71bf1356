// Stops waiting for work when a signal aborts, whether or not the work heeds it.

/** Rejects with the signal's reason. */
export function abortable<T>(work: T | Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = () => reject(signal?.reason);
    if (signal?.aborted) stop();
    signal?.addEventListener("abort", stop, { once: true });
    Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener("abort", stop));
  });
}

/** Gives undefined instead. */
export function unlessAborted<T>(work: T | Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  return abortable(work, signal).catch((error) => {
    if (!signal.aborted || error !== signal.reason) throw error;
    return undefined;
  });
}
