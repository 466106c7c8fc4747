import { isObject } from "../../graph/model";
import { hasOnly, patched } from "../data";

const ISO_UNITS: Record<string, string> = {
  seconds: "PT#S",
  minutes: "PT#M",
  hours: "PT#H",
  days: "P#D",
  weeks: "P#W",
  months: "P#M",
  years: "P#Y",
};
const OBJECT_UNITS = /^(business_)?(minutes|hours|days)$|^(weeks|months)$/;
const LARGEST_OBJECT_AMOUNT = 100_000;

export interface Duration {
  amount: unknown;
  unit: string;
  calendar?: unknown;
}

export const isBusiness = (unit: string) => unit.startsWith("business_");

/** Undefined for what one amount and one unit would not give back exactly, such as "P1DT6H". */
export function readDuration(value: unknown): Duration | undefined {
  if (isObject(value)) {
    const { amount, unit, calendar } = value;
    const plain = hasOnly(value, ["amount", "unit", "calendar"]) && typeof unit === "string";
    return plain && OBJECT_UNITS.test(unit) ? { amount, unit, calendar } : undefined;
  }
  const [, sign = "", before, digits, after] =
    /^(-(?!PT?0))?(PT?)(0|[1-9]\d{0,14})([A-Z])$/.exec(typeof value === "string" ? value : "") ??
    [];
  const unit = Object.keys(ISO_UNITS).find((each) => ISO_UNITS[each] === `${before}#${after}`);
  return unit ? { amount: Number(sign + digits), unit } : undefined;
}

/** Keeps the spelling of `old`, text or object, where that can hold the duration. */
export function writeDuration({ amount, unit, calendar }: Duration, old: unknown): unknown {
  if (amount === undefined) return undefined;
  const iso = ISO_UNITS[unit];
  const whole = Number.isSafeInteger(amount);
  const keepsObject =
    isObject(old) && OBJECT_UNITS.test(unit) && !(Math.abs(Number(amount)) > LARGEST_OBJECT_AMOUNT);
  if (!iso || keepsObject) return patched(isObject(old) ? old : {}, { amount, unit, calendar });
  if (!whole) return iso.replace("#", () => String(amount));
  return (Number(amount) < 0 ? "-" : "") + iso.replace("#", String(Math.abs(Number(amount))));
}
