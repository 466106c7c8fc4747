/**
 * Forms tailored to built-in types. A type or a key that is not named here still gets its fields,
 * from the catalogue.
 */

import type { Schemas } from "../api/client";
import { objectOf } from "../graph/model";
import { type Data, own } from "./data";
import { actionEditor } from "./editors/ActionEditor";
import { EventFilterEditor } from "./editors/ConditionEditor";
import { ElapsedEditor } from "./editors/DurationEditor";
import { FormFieldsEditor } from "./editors/FormFieldsEditor";
import { BodyEditor, SecondsEditor } from "./editors/http";
import { choosing, suggesting } from "./editors/names";
import { PartiesEditor, PresetPartiesEditor } from "./editors/PartyEditor";
import { pathEditor } from "./editors/PathEditor";
import { WallTimeEditor } from "./editors/schedule";
import { ChildSubjectEditor, NumbersEditor, shortFor } from "./editors/shorthands";
import { FieldValueEditor, valueEditor } from "./editors/ValueEditor";
import type { Hint } from "./schema";
import { EVENT, FORM, TRIGGER } from "./triggerHints";

const named = (title: string, noun: string, help?: string): Hint => ({
  title,
  noun,
  help,
  referable: true,
});

const CHILD: Record<string, Hint> = {
  definition: {
    title: "Workflow",
    help: "One that is started by hand.",
    editor: suggesting(({ choices }) => choices?.definitions),
  },
  input: named("Inputs", "input"),
  subject: { title: "About", help: "", editor: ChildSubjectEditor, more: true },
};

const AWAITED: Record<string, Hint> = {
  event: EVENT,
  where: { title: "Only if", editor: EventFilterEditor },
  match: {
    title: "Which events count",
    options: { subject: "Those about this record", any: "Those about any record" },
    more: true,
  },
};

const TIMEOUT: Hint = {
  title: "Give up after",
  help: "Adds the outcome “timed out”.",
};

const RULE: Record<string, Hint> = {
  rule: {
    title: "Approved when",
    options: {
      any: "Anyone approves",
      unanimous: "Everyone approves",
      quorum: "Enough people approve",
      weighted: "Enough weight approves",
    },
  },
  quorum: {
    title: "How many are enough",
    when: ({ rule }) => rule === "quorum" || rule === "weighted",
  },
};

const ON_FAILURE = { stop: "Stop the others", continue: "Let the others go on" };

const SENT = valueEditor({ kinds: ["text", "number", "boolean", "ref", "secret", "null"] });
const sent = (title: string, noun: string, rest: Hint = {}): Hint => ({
  ...named(title, noun),
  each: { editor: SENT },
  fresh: "",
  ...rest,
});

const HINTS: Record<string, Hint> = {
  trigger: TRIGGER,
  end: {
    keys: {
      status: { title: "Ends as" },
      reason: {
        title: "Reason",
        help: "Shown as the failure's message.",
        when: ({ status }) => status === "failed",
      },
      output: named("Results", "result", "What the workflow hands back."),
    },
  },
  condition: { keys: { when: { title: "Condition" } } },
  branch: {
    keys: {
      cases: {
        help: "Tried from the top. The first that holds is taken.",
        noun: "case",
        each: {
          keys: {
            outcome: { title: "Outcome", placeholder: "large_order" },
            when: { title: "When" },
          },
        },
      },
      default: { title: "Otherwise", help: "The outcome if no case holds.", placeholder: "other" },
    },
  },
  loop: {
    keys: { max: { title: "Most rounds", help: "After this many, it leaves by “exhausted”." } },
  },
  delay: {
    modes: {
      title: "Pause",
      prompt: "Choose how long to pause",
      options: [
        { label: "For a length of time", keys: ["for"] },
        { label: "Until a date and time", keys: ["until"] },
        { label: "Until the time in a field", keys: ["until_field", "offset"] },
      ],
    },
    keys: {
      for: { title: "How long" },
      until: { help: "In the workflow's time zone.", editor: WallTimeEditor },
      until_field: {
        title: "Field",
        editor: pathEditor(
          ({ type, path }) => path !== "now" && (!type || type.startsWith("date")),
        ),
      },
      offset: { title: "Shift by", help: "A negative amount is before that time." },
    },
  },
  wait: {
    modes: {
      title: "Wait for",
      prompt: "Choose what to wait for",
      options: [
        { label: "An event", keys: ["event", "where", "match"] },
        { label: "A condition to hold", keys: ["condition", "poll"] },
      ],
    },
    keys: {
      ...AWAITED,
      condition: {},
      timeout: TIMEOUT,
      poll: { title: "Check again every", editor: ElapsedEditor, more: true },
    },
  },
  set_field: {
    keys: {
      field: {
        editor: pathEditor(({ path, writable }) => path.startsWith("subject.") && !!writable),
      },
      value: { title: "New value", editor: FieldValueEditor },
    },
  },
  start_workflow: { keys: { ...CHILD, wait: { title: "Wait until it ends" } } },
  transition: {
    keys: {
      transition: {
        editor: choosing(({ subject }) => [
          ...new Set(subject?.lifecycles.flatMap((each) => each.transitions)),
        ]),
      },
      reason: { help: "Kept with the transition." },
      lifecycle: {
        help: "Needed if several lifecycles have that transition.",
        editor: choosing(({ subject }) => subject?.lifecycles.map((each) => each.name)),
        more: true,
      },
    },
  },
  "stepwell.events": {
    keys: {
      events: {
        noun: "event",
        ordered: true,
        fresh: {},
        each: { help: "", editor: shortFor("event"), keys: AWAITED },
      },
      wait_for: { options: { all: "All of them", any: "Any one of them" } },
      timeout: TIMEOUT,
    },
  },
  "stepwell.emit": {
    keys: {
      event: EVENT,
      payload: named("Data", "value"),
      subject: {
        title: "About",
        options: { same: "The same record", null: "No record" },
        more: true,
      },
    },
  },
  notify: {
    keys: {
      notification: { title: "Message", editor: choosing(({ choices }) => choices?.notifications) },
      recipients: { title: "Send to" },
      data: named("Variables", "variable", "Values for the message's text."),
      actor: {
        title: "Sender",
        help: "",
        options: { triggered_by: "Whoever started the workflow", null: "Nobody" },
        more: true,
      },
    },
  },
  reassign: { keys: { to: { title: "Hand over to" } } },
  approval: {
    modes: {
      title: "Ask",
      prompt: "Choose who approves",
      options: [
        {
          label: "One group",
          keys: ["approvers", "rule", "quorum"],
          holds: (data) => "approvers" in data && !("preset" in data),
        },
        {
          label: "Several groups in turn",
          keys: ["stages", "continue_on_rejection"],
          fresh: { stages: [{}] },
        },
        {
          label: "By a preset",
          keys: ["preset", "approvers", "continue_on_rejection"],
          fresh: { preset: "" },
          hints: {
            approvers: { help: "For each of the preset's stages.", editor: PresetPartiesEditor },
          },
        },
      ],
    },
    keys: {
      preset: { editor: choosing(({ choices }) => choices?.approval_presets) },
      approvers: { help: "", editor: PartiesEditor },
      ...RULE,
      stages: {
        noun: "stage",
        each: {
          keys: {
            name: { placeholder: "Finance" },
            approvers: {},
            ...RULE,
            required: {
              title: "Approvals needed",
              placeholder: "Everyone's",
              when: ({ rule }) => rule === "unanimous",
            },
          },
        },
      },
      expires_in: { title: "Expires after", help: "Leave it empty for no limit." },
      exclude: {
        title: "May not decide",
        help: "Such as whoever started the workflow.",
        editor: PartiesEditor,
        more: true,
      },
      continue_on_rejection: {
        title: "Go on after a rejected stage",
        help: "Then one approved stage approves the whole.",
        more: true,
      },
    },
  },
  webhook: {
    keys: {
      endpoint: { editor: choosing(({ choices }) => choices?.endpoints) },
      event: { ...EVENT, editor: suggesting(({ choices }) => choices?.webhook_events) },
      payload: named("Data", "value"),
    },
  },
  "stepwell.map": {
    keys: {
      items: { title: "List", editor: valueEditor({ kinds: ["ref", "json"] }) },
      ...CHILD,
      definition: {
        ...CHILD.definition,
        help: "Started for each item, with the inputs “item” and “index”.",
      },
      concurrency: { title: "How many at a time" },
      on_failure: { title: "If one fails", options: ON_FAILURE },
    },
  },
  "stepwell.parallel": {
    keys: {
      branches: { noun: "branch", each: { keys: CHILD } },
      wait_for: { options: { all: "All of them", first: "The first to complete" } },
      on_failure: {
        title: "If one fails",
        help: "By default the others stop, unless only the first is awaited.",
        options: ON_FAILURE,
        more: true,
      },
    },
  },
  "stepwell.http": {
    keys: {
      method: {},
      url: {
        title: "Address",
        help: "Write {name} for a part that changes.",
        placeholder: "https://example.com/orders/{id}",
        editor: suggesting(() => undefined),
        referable: true,
      },
      path: sent("Parts of the address", "part", { when: ({ url }) => String(url).includes("{") }),
      query: sent("Query parameters", "parameter"),
      headers: sent("Headers", "header"),
      body: {
        help: "Sent as JSON.",
        editor: BodyEditor,
        referable: true,
        when: ({ method = "GET" }) => method !== "GET" && method !== "HEAD",
      },
      outcomes: {
        title: "Outcomes by status",
        help: "A status such as 404, or a class such as 4xx, and the outcome that it leaves by.",
        noun: "status",
        keyTitle: "Status",
        each: { placeholder: "not_found" },
        more: true,
      },
      retry_on: {
        title: "More statuses to retry",
        help: "408, 429 and 5xx are retried already.",
        placeholder: "404, 423",
        editor: NumbersEditor,
        more: true,
      },
      timeout: { help: "In seconds.", editor: SecondsEditor, more: true },
    },
  },
  "stepwell.task": {
    keys: {
      task: { editor: choosing(({ choices }) => choices?.tasks) },
      kwargs: named("Named arguments", "named argument"),
      args: { ...named("Arguments in order", "argument"), more: true },
      timeout: { title: "Give up after", more: true },
    },
  },
  "stepwell.form": {
    keys: {
      title: { help: "By default, the workflow's name." },
      assignees: { title: "Who fills it in" },
      schema: {
        title: "Questions",
        keyTitle: "Name of the answer",
        help: "",
        editor: FormFieldsEditor,
      },
      form: FORM,
      expires_in: { title: "Expires after", help: "Leave it empty for no limit." },
      values: { ...named("Filled in at first", "answer", ""), more: true },
    },
    modes: {
      title: "Form",
      prompt: "Add a question, or choose a form",
      options: [
        { label: "Written here", keys: ["schema"] },
        { label: "One of the application's", keys: ["form"] },
      ],
    },
  },
};

export function hintOf(type: string): Hint | undefined {
  return own(HINTS as Data, type) as Hint | undefined;
}

/** For a type with no tailored form: its own help, under each key of its config. */
export function plainHint({ config_schema, config_help }: Schemas["ActionType"]): Hint {
  const keys = Object.entries(objectOf(config_schema.properties)).map(([key, part]) => {
    const help = objectOf(part).description ? undefined : own(config_help, key);
    return [key, help ? { help } : {}];
  });
  return Object.keys(config_help).length ? { keys: Object.fromEntries(keys) } : {};
}

export const RETRY: Hint = {
  keys: {
    max_attempts: {
      title: "Most attempts",
      help: "The first counts too.",
    },
    backoff: {
      title: "Seconds between attempts",
      help: "The last one repeats.",
      placeholder: "30, 120, 600",
      editor: NumbersEditor,
    },
  },
};

const ActionEditor = actionEditor((type) => hintOf(type) ?? {});

/** `action` is what a new level begins with. */
export function escalations(action: Data): Hint {
  return {
    noun: "level",
    fresh: { after: "P1D", actions: [action] },
    each: {
      keys: {
        after: { help: "From the start of the wait, or from the level before." },
        actions: { noun: "action", ordered: true, fresh: action, each: { editor: ActionEditor } },
      },
    },
  };
}
