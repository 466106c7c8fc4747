/** A number that a double would round, kept as its text. JSON.stringify writes it back as it came. */
export interface ExactNumber {
  readonly rawJSON: string;
}

declare global {
  interface JSON {
    rawJSON?(text: string): ExactNumber;
    isRawJSON?(value: unknown): boolean;
  }
}

export const isExactNumber = (value: unknown): value is ExactNumber =>
  JSON.isRawJSON?.(value) ?? false;

const digits = (number: string) => number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");

function keepDigits(_key: string, value: unknown, context?: { source?: string }) {
  const source = context?.source;
  if (typeof value !== "number" || !source) return value;
  // From 1e21 up an integer would be written with an exponent, which Python reads as a float.
  const exact = /^-?\d+$/.test(source)
    ? Number.isSafeInteger(value)
    : digits(source) === digits(String(value));
  return exact ? value : (JSON.rawJSON?.(source) ?? value);
}

/** JSON.parse, but big integers and long decimals become ExactNumbers. */
export const parseJson = (text: string): unknown => JSON.parse(text, keepDigits);

/** A deep copy. structuredClone cannot copy an ExactNumber. */
export const cloneJson = <Value>(value: Value) => parseJson(JSON.stringify(value)) as Value;
