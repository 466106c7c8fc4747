import { useMemo } from "react";
import { isWithin } from "./data";
import { ElapsedEditor } from "./editors/DurationEditor";
import { choosing, ZoneEditor } from "./editors/names";
import { pathEditor } from "./editors/PathEditor";
import { marked } from "./editors/shared";
import { shortFor } from "./editors/shorthands";
import { RETRY } from "./hints";
import { SchemaParts } from "./SchemaForm";
import { type Hint, schemaOf } from "./schema";
import { type EditorProps, faultOf, useGraphSchema, Workbench } from "./Workbench";

const KEY: Hint = {
  title: "Separately for each",
  editor: pathEditor(({ path }) => path !== "now", "Nothing: one for all"),
};
const ACROSS: Hint = { title: "Shared between owners", when: ({ key }) => key !== undefined };

const SETTINGS: Hint = {
  keys: {
    timezone: {
      title: "Time zone",
      help: "",
      placeholder: "The application's",
      editor: ZoneEditor,
    },
    calendar: {
      help: "Says which hours and days are business time.",
      unset: "Weekdays (default)",
      editor: choosing(({ choices }) => choices?.calendars),
    },
    deadline: { help: "An instance that has not ended by then fails." },
    one_per_subject: {
      title: "If the record already has an instance",
      help: "",
      unset: "Start another",
      options: {
        skip: "Do not start",
        queue: "Wait for it to end",
        replace: "Cancel it and start",
      },
    },
    actor: {
      title: "Steps act as",
      options: { system: "The system", on_behalf_of: "Whoever started the workflow" },
    },
    retry: {
      ...RETRY,
      title: "Retries",
      help: "For steps that set none of their own.",
      more: true,
    },
    concurrency: {
      title: "Instances at once",
      help: "",
      editor: shortFor("limit"),
      keys: { limit: { title: "At most" }, key: KEY, across_owners: ACROSS },
      more: true,
    },
    rate: {
      title: "Rate of starts",
      help: "",
      editor: shortFor("limit"),
      keys: {
        limit: { title: "At most" },
        per: { title: "In any", editor: ElapsedEditor },
        key: KEY,
        across_owners: ACROSS,
      },
      more: true,
    },
    debounce: {
      title: "Bursts of events",
      editor: shortFor("period"),
      keys: {
        period: { title: "Start after a quiet time of", editor: ElapsedEditor },
        max_wait: { title: "Wait at most", editor: ElapsedEditor },
        key: KEY,
      },
      more: true,
    },
    priority: { help: "From 0 to 100. Higher runs first in a backlog.", more: true },
    limits: { title: "", keys: { max_steps: { title: "Most steps in one instance" } }, more: true },
  },
};

/** The graph's `settings`. `onChange` is given the new settings. */
export function SettingsEditor(props: EditorProps & { onChange: (settings: unknown) => void }) {
  const { data, isPending } = useGraphSchema();
  const schema = useMemo(() => {
    const { $defs, properties } = marked(data ?? {});
    return { $defs, ...schemaOf(properties?.settings) };
  }, [data]);
  const faults = (props.issues ?? [])
    .filter(({ node, path }) => !node && isWithin(path ?? "", "/settings"))
    .map((issue) => faultOf(issue, issue.path ?? ""));
  if (isPending) return <p className="muted">Loading…</p>;
  return (
    <Workbench {...props} faults={faults}>
      <SchemaParts
        schema={schema}
        hint={SETTINGS}
        label=""
        pointer="/settings"
        value={props.graph.settings}
        onChange={props.onChange}
      />
    </Workbench>
  );
}
