/** "timed_out" reads "Timed out". */
export const humanize = (name: string) =>
  name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

export const formatCount = (count: number) => count.toLocaleString("en");

export const plural = (count: number, noun: string) =>
  `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;
const relative = new Intl.RelativeTimeFormat("en");

export function formatRelative(time: number, now: number) {
  const seconds = (time - now) / 1000;
  for (const [unit, size] of UNITS) {
    if (Math.abs(seconds) >= Math.max(60, size - 30))
      return relative.format(Math.sign(seconds) * Math.round(Math.abs(seconds) / size), unit);
  }
  return seconds > 15 ? "in a moment" : "just now";
}

export function formatDuration(milliseconds: number) {
  if (milliseconds < 1000) return `${Math.max(0, Math.round(milliseconds))} ms`;
  if (milliseconds < 60_000) return `${Math.floor(milliseconds / 100) / 10} s`;
  const minutes = Math.floor(milliseconds / 60_000);
  const hours = Math.floor(minutes / 60);
  if (hours < 1) return `${minutes} min`;
  return hours < 24
    ? `${hours} h ${minutes % 60} min`
    : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** The address, if it is safe to link to. */
export const httpUrl = (address: string | null | undefined) =>
  address && /^https?:\/\//i.test(address) ? address : undefined;

/** The browser's wall clock at an instant, as 2030-01-31T09:00:00; "" for text that is no instant. */
export function wallTime(instant: string) {
  const time = new Date(instant);
  if (Number.isNaN(+time)) return "";
  return new Date(+time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, -5);
}
