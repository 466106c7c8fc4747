import { useState } from "react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { instancesLink } from "../app/links";
import { formatCount, humanize, statusTone } from "../ui";
import { axisTop } from "./scale";

type Bucket = Schemas["Throughput"];

const SERIES = ["completed", "failed", "cancelled"] as const;
// Not green, which many could not tell from the red above it.
const tone = (name: string) => (name === "completed" ? "accent" : statusTone(name));
const TICKS = 4;
const ended = (bucket: Bucket) => bucket.completed + bucket.failed + bucket.cancelled;
const compact = new Intl.NumberFormat("en", { notation: "compact" });
const clock = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/** The instances that ended in each stretch of time. A bar leads to the list of them. */
export function Chart({ buckets, inDays }: { buckets: Bucket[]; inDays: boolean }) {
  const [pointed, setPointed] = useState<string>();
  const top = axisTop(Math.max(...buckets.map(ended)));
  const current = buckets.find(({ at }) => at === pointed);
  const counted = current ? [current] : buckets;
  const sum = (name: (typeof SERIES)[number] | "started") =>
    formatCount(counted.reduce((total, bucket) => total + bucket[name], 0));
  const from = (at: string) => `From ${day.format(new Date(at))}, ${clock.format(new Date(at))}`;
  return (
    <figure className="chart">
      <figcaption className="chart-legend row small">
        {SERIES.map((name) => (
          <span key={name} className={`row tone-${tone(name)}`}>
            <span className="dot" />
            {humanize(name)} <strong>{sum(name)}</strong>
          </span>
        ))}
        <span className="chart-when muted wide-only">
          {current ? from(current.at) : "In this period"}: {sum("started")} started
        </span>
      </figcaption>
      <div className="chart-axis" aria-hidden>
        {[top, top / 2, 0].map((value) => (
          <span key={value}>{compact.format(value)}</span>
        ))}
      </div>
      <div className="chart-plot">
        {buckets.map((bucket, place) => {
          const { at } = bucket;
          const [enter, leave] = [() => setPointed(at), () => setPointed(undefined)];
          if (!ended(bucket))
            return <span key={at} onPointerEnter={enter} onPointerLeave={leave} />;
          return (
            <Link
              key={at}
              to={instancesLink({ ended_since: at, ended_until: buckets[place + 1]?.at })}
              aria-label={`${from(at)}: ${SERIES.map((name) => `${bucket[name]} ${name}`).join(", ")}`}
              onPointerEnter={enter}
              onPointerLeave={leave}
              onFocus={enter}
              onBlur={leave}
            >
              {SERIES.filter((name) => bucket[name]).map((name) => (
                <span
                  key={name}
                  className={`tone-${tone(name)}`}
                  style={{ height: `${(100 * bucket[name]) / top}%` }}
                />
              ))}
            </Link>
          );
        })}
      </div>
      <div className="chart-times" aria-hidden>
        {buckets
          .filter((_, place) => place % (buckets.length / TICKS) === 0)
          .map(({ at }) => (
            <span key={at}>{(inDays ? day : clock).format(new Date(at))}</span>
          ))}
      </div>
    </figure>
  );
}
