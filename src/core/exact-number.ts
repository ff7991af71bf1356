// A JSON number that a JavaScript number would change.

const DECIMAL = /^(-?)(\d+)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
const INTEGER = /^-?\d+$/;

/** An integer past 2^53, a decimal with more digits than a double keeps, or a number past a double's range. */
export class ExactNumber {
  /** As it was written. */
  readonly text: string;

  constructor(text: string) {
    if (!DECIMAL.test(text) || /^-?0\d/.test(text)) throw new TypeError(`${text} is not a JSON number.`);
    this.text = text;
  }

  /** An integer is a bigint, so that it compares exactly, and throws where arithmetic would round it. */
  valueOf(): bigint | number {
    return INTEGER.test(this.text) ? BigInt(this.text) : Number(this.text);
  }

  toString(): string {
    return this.text;
  }

  /** JSON.stringify can keep the digits only in a string. `stringifyExact` writes the number. */
  toJSON(): string {
    return this.text;
  }
}

/** Whether a JavaScript number stands for this JSON number and no other. */
export function fitsDouble(text: string): boolean {
  const value = Number(text);
  if (INTEGER.test(text)) return Number.isSafeInteger(value);
  const written = String(value);
  return written === text || (Number.isFinite(value) && normalForm(written) === normalForm(text));
}

/** Whether it prints as an integer whose last digits may be made up. */
export function mayBeRounded(value: unknown): value is number {
  return typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21;
}

/** The same for all spellings of one size, such as 1.50 and 15e-1. */
function normalForm(text: string): string {
  const [, , whole = "", fraction = "", exponent = 0] = DECIMAL.exec(text) ?? [];
  const digits = (whole + fraction).replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return end === 0 ? "0" : `${digits.slice(0, end)}e${Number(exponent) - fraction.length + digits.length}`;
}
