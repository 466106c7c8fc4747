import { choosing, suggesting, ZoneEditor } from "./editors/names";
import { NextTimes, TimeEditor, WeekdayEditor } from "./editors/schedule";
import { SwitchedEditor } from "./editors/shorthands";
import { valueEditor } from "./editors/ValueEditor";
import type { Hint, Mode } from "./schema";

export const EVENT: Hint = { title: "Event", placeholder: "order.paid" };

export const FORM: Hint = {
  title: "Registered form",
  help: "",
  editor: choosing(({ choices }) => choices && Object.keys(choices.forms)),
};

function every(label: string, name: string, fresh: Mode["fresh"], hints?: Mode["hints"]): Mode {
  return {
    label,
    keys: ["every", ...Object.keys(fresh ?? {})],
    fresh: { every: name, ...fresh },
    holds: (data) => data.every === name,
    hints,
  };
}

const at = "09:00";
const PRESET: Hint = {
  title: "",
  modes: {
    title: "Repeats",
    key: "every",
    options: [
      every("Every few minutes", "minutes", { interval: 15 }),
      every(
        "Every hour",
        "hour",
        { at: "00:00" },
        {
          at: { editor: TimeEditor, help: "Only the minutes count." },
        },
      ),
      every("Every day", "day", { at }),
      every("Monday to Friday", "weekday", { at }),
      every("Every week", "week", { day: 1, at }, { day: { title: "On", editor: WeekdayEditor } }),
      every("Every month", "month", { day: 1, at }),
    ],
  },
  keys: {
    interval: { title: "Minutes apart" },
    day: { title: "Day of the month", help: "A month without that day is skipped." },
    at: { help: "", editor: TimeEditor },
  },
};

const INPUT: Hint = {
  keys: {
    name: { placeholder: "amount" },
    type: {
      options: {
        string: "Text",
        text: "Long text",
        integer: "Whole number",
        decimal: "Number",
        boolean: "Yes or no",
        datetime: "Date and time",
        enum: "One of a list",
        party: "User",
      },
    },
    options: { noun: "option", when: ({ type }) => type === "enum" },
    required: {},
    label: { help: "Shown to whoever starts the workflow.", more: true },
    rules: {
      help: "min:N, max:N, email or url.",
      noun: "check",
      each: { placeholder: "min:1" },
      more: true,
    },
  },
};

function kind(label: string, trigger: string, keys: string[], rest: Partial<Mode> = {}): Mode {
  return {
    label,
    keys: ["trigger", ...keys],
    holds: (data) => data.trigger === trigger,
    ...rest,
    fresh: { trigger, ...rest.fresh },
  };
}

const SCHEDULED = ["timezone", "missed", "for_each"];

export const TRIGGER: Hint = {
  modes: {
    title: "Starts",
    key: "trigger",
    options: [
      kind("By hand", "manual", ["inputs", "form"]),
      kind("On an event", "event", ["event"]),
      kind("On a schedule", "schedule", ["preset", ...SCHEDULED], {
        fresh: { preset: { every: "day", at } },
        holds: (data) => data.trigger === "schedule" && !("cron" in data),
      }),
      kind("On a cron schedule", "schedule", ["cron", ...SCHEDULED], {
        fresh: { cron: "0 9 * * MON-FRI" },
        holds: (data) => data.trigger === "schedule" && !("preset" in data),
      }),
      kind("From a webhook", "webhook", ["subject", "idempotency", "endpoint"]),
    ],
  },
  footer: NextTimes,
  keys: {
    inputs: {
      help: "What is asked for at the start.",
      noun: "input",
      fresh: { type: "string" },
      each: INPUT,
    },
    event: EVENT,
    preset: PRESET,
    cron: { title: "Cron expression", help: "Minute, hour, day, month and weekday." },
    timezone: { title: "Time zone", placeholder: "The workflow's", editor: ZoneEditor },
    for_each: {
      title: "Start one for each record",
      editor: SwitchedEditor,
      keys: { where: { title: "Only records where" }, limit: { title: "At most" } },
    },
    subject: {
      title: "Find the record",
      keys: {
        lookup: {
          title: "Whose field",
          editor: suggesting(({ subject }) => subject?.fields.map(({ name }) => name)),
        },
        value: { title: "Equals", editor: valueEditor({ kinds: ["ref", "text"] }) },
      },
    },
    condition: { title: "Start only if", more: true },
    form: { ...FORM, help: "In place of inputs.", unset: "None", more: true },
    missed: {
      title: "Starts missed in an outage",
      options: { latest: "Run the latest", all: "Run them all", none: "Skip them" },
      more: true,
    },
    idempotency: {
      title: "Ignore repeated deliveries",
      keys: {
        from: {
          title: "Where the unique id is",
          help: "header:Name or payload:path",
          placeholder: "header:X-Request-Id",
        },
      },
      more: true,
    },
    endpoint: { help: "The endpoint whose deliveries start it.", more: true },
  },
};
