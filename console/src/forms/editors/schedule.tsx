import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, unwrap } from "../../api/client";
import { GRAPH_SCHEMA, objectOf } from "../../graph/model";
import type { Data } from "../data";
import { Field, Group } from "../frames";
import { Choice, PickedInput } from "../inputs";
import type { PartProps } from "../schema";
import { useScope } from "./scope";

const PAUSE_MS = 300;
const DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const WALL_CLOCK = new Intl.DateTimeFormat("en-GB", {
  weekday: "short",
  day: "numeric",
  month: "short",
  year: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  timeZone: "UTC",
});

export function TimeEditor(props: PartProps) {
  return (
    <Field {...props}>
      <PickedInput type="time" value={props.value} onChange={props.onChange} />
    </Field>
  );
}

/** A time without an offset, which is read in the workflow's zone. */
export function WallTimeEditor(props: PartProps) {
  return (
    <Field {...props}>
      <PickedInput type="datetime-local" value={props.value} onChange={props.onChange} />
    </Field>
  );
}

export function WeekdayEditor(props: PartProps) {
  const options = DAYS.map((label, index) => ({ value: (index + 1) % 7, label }));
  return (
    <Field {...props}>
      <Choice value={props.value} onChange={props.onChange} options={options} />
    </Field>
  );
}

function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

/** When the server would start a trigger's config. */
export function NextTimes({ data }: { data: Data }) {
  const { graph, choices } = useScope();
  const zone = data.timezone ?? objectOf(graph.settings).timezone ?? choices?.timezone;
  const { cron, preset } = data;
  const config = useSettled(JSON.stringify({ trigger: "schedule", cron, preset, timezone: zone }));
  const nodes = [{ id: "start", type: "trigger", config: JSON.parse(config) }];
  const scheduled = data.trigger === "schedule";
  const times = useQuery({
    queryKey: ["schedule-preview", config],
    queryFn: () =>
      unwrap(
        api.POST("/api/graphs/schedule", {
          body: { graph: { schema: GRAPH_SCHEMA, nodes }, count: 5 },
        }),
      ),
    enabled: scheduled && !!(nodes[0]?.config.cron ?? nodes[0]?.config.preset),
    placeholderData: keepPreviousData,
  });
  if (!scheduled || !(cron ?? preset)) return null;
  return (
    <Group label="Next starts" hint={{ help: zone ? `In ${zone} time.` : undefined }}>
      {times.data ? (
        <ol className="sf-times">
          {times.data.map((time) => (
            // The server writes each time in the schedule's zone.
            <li key={time}>{WALL_CLOCK.format(new Date(`${time.slice(0, 19)}Z`))}</li>
          ))}
        </ol>
      ) : (
        <p className="sf-times">{times.error?.message ?? "Working them out…"}</p>
      )}
    </Group>
  );
}
