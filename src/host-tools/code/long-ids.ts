// Catches a long id that a script has rounded and then made text again, as String(Number(id)) does.

const LONG_DIGITS = /(?<![\d.])[1-9]\d{15,20}(?!\d|\.\d)/g;

/** A long number that a script made: by BigInt arithmetic, as a double, or by BigInt(). After "unknown", some may be missing. */
type Computed = [kind: "exact" | "double" | "converted" | "unknown", digits: string];

export class LongIds {
  /** As results and the script's source gave them. */
  readonly #seen = new Set<string>();
  /** An id by the double nearest to it. */
  readonly #nearest = new Map<number, string>();
  /** Exact arithmetic, as in id + 1n, can land on an id's rounded form by chance. */
  readonly #exact = new Set<string>();
  readonly #doubles = new Set<number>();
  #knowsAll = true;
  /** Set once a rounded id is a BigInt again, from which any long number may then have come. */
  #spoiled: string | undefined;

  constructor(code: string) {
    this.note(code);
  }

  note(text: string): void {
    for (const [digits] of text.matchAll(LONG_DIGITS)) {
      // A copy, since a slice would keep the whole text alive.
      const id = String(BigInt(digits));
      this.#seen.add(id);
      this.#nearest.set(Number(id), id);
    }
  }

  noteComputed(numbers: Computed[]): void {
    for (const [kind, digits] of numbers) {
      if (kind === "exact") this.#exact.add(digits);
      else if (kind === "double") this.#doubles.add(Number(digits));
      else if (kind === "converted") this.#spoiled ??= this.#roundingIn(digits);
      else this.#knowsAll = false;
    }
  }

  /** What is wrong with `text`, if it holds the rounded form of an id, or a number that may come from one. */
  roundedIn(text: string): string | undefined {
    if (this.#seen.size === 0) return undefined;
    for (const [digits] of text.matchAll(LONG_DIGITS)) {
      if (this.#seen.has(digits)) continue;
      const flaw = this.#roundingIn(digits) ?? (this.#spoiled && `${digits}, made after ${this.#spoiled}`);
      if (flaw) return `${flaw}. Keep a long integer as a BigInt or a string.`;
    }
    return undefined;
  }

  #roundingIn(digits: string): string | undefined {
    const double = Number(digits);
    const id = this.#seen.has(digits) ? undefined : this.#nearest.get(double);
    if (!id || ![String(double), String(BigInt(double))].includes(digits)) return undefined;
    const isExact = this.#knowsAll && this.#exact.has(digits) && !this.#doubles.has(double);
    return isExact ? undefined : `${digits}, which is ${id} rounded`;
  }
}
