const HOUR = 3_600_000;
const NEAR = 24 * HOUR;

export type Urgency = "far" | "near" | "past";

/** How pressing a deadline is, and that in words, so that colour is never the only sign. */
export function deadline(expiresAt: string, now: number): { urgency: Urgency; text: string } {
  const left = Date.parse(expiresAt) - now;
  if (left <= 0) return { urgency: "past", text: "Deadline passed" };
  return { urgency: left < NEAR ? "near" : "far", text: `${span(left)} left` };
}

// Rounds down: nobody should be told that they have longer than they do.
function span(ms: number): string {
  if (ms < 60_000) return "Under a minute";
  if (ms < 2 * HOUR) return `${Math.floor(ms / 60_000)} min`;
  if (ms < 48 * HOUR) return `${Math.floor(ms / HOUR)} hours`;
  return `${Math.floor(ms / (24 * HOUR))} days`;
}
