import { useQuery } from "@tanstack/react-query";
import { Ban, GitBranch, Pause, Play, RotateCw, SkipForward } from "lucide-react";
import { api, parseJson, unwrap } from "../api/client";
import { useHome } from "../definitions/queries";
import { Checkbox, Field, Input, Select, Textarea } from "../ui";

export const REPAIRS = {
  retry: {
    verb: "Retry",
    past: "retried",
    icon: RotateCw,
    effect: "The failed step runs again, with a fresh set of attempts.",
  },
  pause: {
    verb: "Pause",
    past: "paused",
    icon: Pause,
    effect: "A step that is running finishes, and no other begins.",
  },
  resume: {
    verb: "Resume",
    past: "resumed",
    icon: Play,
    effect: "Work goes on from where it was paused.",
  },
  skip: {
    verb: "Skip",
    past: "skipped",
    icon: SkipForward,
    effect: "The step is left without doing its work, and the next one begins.",
  },
  move: {
    verb: "Move",
    past: "moved",
    icon: GitBranch,
    effect: "Work goes on in another version of the definition.",
  },
  cancel: {
    verb: "Cancel",
    past: "cancelled",
    icon: Ban,
    effect: "This cannot be undone. Children that are waited for are cancelled too.",
  },
};

export type Repair = keyof typeof REPAIRS;

/** What was typed into a repair's dialog. */
export interface Options {
  reason?: string;
  allChildren?: boolean;
  outcome?: string;
  output?: string;
  to?: string;
  mapping?: string;
}

export function readObject(label: string, text: string | undefined) {
  if (!text?.trim()) return undefined;
  try {
    return parseJson(text) as Record<string, never>;
  } catch (error) {
    throw new Error(`${label} is not JSON: ${(error as Error).message}`);
  }
}

export function bodyOf(repair: Repair, options: Options) {
  return {
    reason: options.reason?.trim() || undefined,
    ...(repair === "cancel" && {
      children: options.allChildren ? ("all" as const) : ("awaited" as const),
    }),
    ...(repair === "skip" && {
      outcome: options.outcome || undefined,
      output: readObject("The output", options.output),
    }),
    ...(repair === "move" && {
      to: Number(options.to) || undefined,
      mapping: readObject("The list of renamed steps", options.mapping),
    }),
  };
}

export function ReasonField({
  value,
  onChange,
}: {
  value?: string;
  onChange: (reason: string) => void;
}) {
  return (
    <Field label="Reason" hint="Optional. It goes into the audit log.">
      <Input value={value ?? ""} onChange={({ target }) => onChange(target.value)} />
    </Field>
  );
}

interface FieldsProps {
  repair: Repair;
  options: Options;
  onChange: (options: Options) => void;
  definition?: string | null;
  owner?: string | null;
  /** The ways out of the step, where they are known. */
  outcomes?: string[];
}

export function RepairFields({
  repair,
  options,
  onChange,
  definition,
  owner,
  outcomes,
}: FieldsProps) {
  const bind = (name: Exclude<keyof Options, "allChildren">) => ({
    value: options[name] ?? "",
    onChange: (event: { target: { value: string } }) =>
      onChange({ ...options, [name]: event.target.value }),
  });
  const home = useHome(definition, owner);
  const versions = useQuery({
    queryKey: ["definitions", definition, home, "targets"],
    queryFn: () =>
      unwrap(
        api.GET("/api/definitions/{key}/versions", {
          params: { path: { key: definition ?? "" }, query: home },
        }),
      ),
    enabled: repair === "move" && !!home,
  });
  return (
    <>
      {repair === "skip" && (
        <>
          <Field label="Outcome" hint={!outcomes && "Needed if the step has more than one."}>
            {outcomes ? (
              <Select required={outcomes.length > 1} {...bind("outcome")}>
                {outcomes.length > 1 && <option value="">Choose…</option>}
                {outcomes.map((outcome) => (
                  <option key={outcome}>{outcome}</option>
                ))}
              </Select>
            ) : (
              <Input {...bind("outcome")} />
            )}
          </Field>
          <Field label="Output" hint="Optional. A JSON object, for later steps to read.">
            <Textarea className="mono" spellCheck={false} {...bind("output")} />
          </Field>
        </>
      )}
      {repair === "move" && (
        <>
          <Field label="To version">
            <Select {...bind("to")}>
              <option value="">The published version</option>
              {versions.data?.items
                .filter(({ status }) => status === "superseded")
                .map(({ number }) => (
                  <option key={number} value={number}>
                    Version {number}
                  </option>
                ))}
            </Select>
          </Field>
          <Field label="Renamed steps" hint={'Optional. Such as {"old_id": "new_id"}.'}>
            <Textarea rows={2} className="mono" spellCheck={false} {...bind("mapping")} />
          </Field>
        </>
      )}
      <ReasonField value={options.reason} onChange={(reason) => onChange({ ...options, reason })} />
      {repair === "cancel" && (
        <Checkbox
          label="Also cancel children that are not waited for"
          checked={!!options.allChildren}
          onChange={({ target }) => onChange({ ...options, allChildren: target.checked })}
        />
      )}
    </>
  );
}
