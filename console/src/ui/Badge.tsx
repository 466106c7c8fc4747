import type { ReactNode } from "react";
import { humanize } from "./format";

export type Tone = "neutral" | "accent" | "success" | "warning" | "danger" | "info";

const TONES = new Map<string, Tone>([
  ["running", "info"],
  ["queued", "info"],
  ["waiting", "warning"],
  ["pending", "warning"],
  ["open", "warning"],
  ["completed", "success"],
  ["approved", "success"],
  ["submitted", "success"],
  ["active", "success"],
  ["published", "success"],
  ["failed", "danger"],
  ["rejected", "danger"],
  ["overdue", "danger"],
  ["paused", "accent"],
]);

export const statusTone = (status: string) => TONES.get(status) ?? "neutral";

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge tone-${tone}`}>{children}</span>;
}

export function StatusBadge({ status }: { status: string }) {
  return (
    <Badge tone={statusTone(status)}>
      <span className="dot" />
      {humanize(status)}
    </Badge>
  );
}
