import { useEffect, useReducer } from "react";
import { formatRelative } from "./format";

const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** "3 minutes ago", or with `absolute` the local date and time. The other is its tooltip. */
export function Time({
  value,
  absolute,
}: {
  value: string | null | undefined;
  absolute?: boolean;
}) {
  const [, tick] = useReducer((ticks: number) => ticks + 1, 0);
  useEffect(() => {
    const timer = setInterval(tick, 30_000);
    return () => clearInterval(timer);
  }, []);
  const time = Date.parse(value ?? "");
  if (!value || Number.isNaN(time)) return <span className="muted">{value || "–"}</span>;
  const [full, brief] = [exact.format(time), formatRelative(time, Date.now())];
  return (
    <time dateTime={value} title={absolute ? brief : full}>
      {absolute ? full : brief}
    </time>
  );
}
