// Catches a long id that a script has rounded and then made text again, as String(Number(id)) does.

const LONG_DIGITS = /(?<![\d.])[1-9]\d{15,20}(?!\d|\.\d)/g;
/** A script that steps an id, as in id + 1n, can land on its rounded form by chance. */
const STEPS = /[-+]=?\s*(\d+n\b|BigInt\()/;

export class LongIds {
  readonly #isOff: boolean;
  /** As results and the script's source gave them. */
  readonly #seen = new Set<string>();
  /** An id by the double nearest to it. */
  readonly #nearest = new Map<number, string>();

  constructor(code: string) {
    this.#isOff = STEPS.test(code);
    this.note(code);
  }

  note(text: string): void {
    if (this.#isOff) return;
    for (const [digits] of text.matchAll(LONG_DIGITS)) {
      // A copy, since a slice would keep the whole text alive.
      const id = String(BigInt(digits));
      this.#seen.add(id);
      this.#nearest.set(Number(id), id);
    }
  }

  /** What is wrong with `text`, if it holds the rounded form of an id, and no result held that form. */
  roundedIn(text: string): string | undefined {
    if (this.#seen.size === 0) return undefined;
    for (const [digits] of text.matchAll(LONG_DIGITS)) {
      const double = Number(digits);
      const id = this.#seen.has(digits) ? undefined : this.#nearest.get(double);
      if (id && [String(double), String(BigInt(double))].includes(digits))
        return `${digits}, which is ${id} rounded. Keep a long integer as a BigInt or a string.`;
    }
    return undefined;
  }
}
