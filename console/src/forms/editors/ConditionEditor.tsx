import { X } from "lucide-react";
import type { ReactNode } from "react";
import { humanize } from "../../ui/format";
import { below, type Data, patched, same, textOf } from "../data";
import { Messages, useFaults } from "../faults";
import { Add, Field, Group, Tool } from "../frames";
import { Checkbox, Choice } from "../inputs";
import { dropped, replaced, useRows } from "../rows";
import { JsonPart, SeveralPart } from "../scalars";
import type { PartProps } from "../schema";
import {
  DEEPEST,
  type Joiner,
  OPERATORS,
  operatorsFor,
  type Rule,
  readRule,
  withField,
  withOperator,
  writeRule,
} from "./conditions";
import { PathInput } from "./PathEditor";
import { PAYLOAD, type Path, splitPath } from "./paths";
import { InScope, useScope } from "./scope";
import { ValueInput } from "./ValueEditor";

const NEW_CLAUSE = { field: "", op: "equals", value: "" };
const STARTER = { kind: "triggered_by" };
const JOINERS = [
  { value: ["all", false], label: "All of these hold" },
  { value: ["any", false], label: "Any of these holds" },
  { value: ["any", true], label: "None of these holds" },
  { value: ["all", true], label: "Not all of these hold" },
];

type GroupRule = Extract<Rule, { kind: "group" }>;

interface RuleProps<Kind extends Rule["kind"]> {
  rule: Extract<Rule, { kind: Kind }>;
  pointer: string;
  onChange: (rule: Rule) => void;
  remove?: ReactNode;
}

interface OperandProps {
  clause: Data;
  like?: Path;
  pointer: string;
  onChange: (value: unknown) => void;
}

function Operand({ clause: { op, value }, like, pointer, onChange }: OperandProps) {
  const items = Array.isArray(value) ? value : undefined;
  const rows = useRows(items?.length ?? 0);
  const one = (label: string, held: unknown, at: string, write: (value: unknown) => void) => (
    <Field label={label} pointer={at} bare>
      <ValueInput label={label} value={held} like={like} onChange={write} />
    </Field>
  );
  const item = (label: string, index: number) =>
    one(label, items?.[index], below(pointer, index), (next) =>
      onChange(replaced(items ?? [], index, next)),
    );
  if (op === "empty" && value === undefined) return null;
  if (op === "between" && items?.length === 2) {
    return (
      <>
        {item("From", 0)}
        <span className="field-hint">and</span>
        {item("To", 1)}
      </>
    );
  }
  if (op === "in" && items && like?.options?.length) {
    return (
      <SeveralPart
        {...{ pointer, onChange }}
        schema={{ enum: like.options as string[] }}
        hint={{}}
        label="Values"
        value={items.filter((each) => each !== "")}
        bare
      />
    );
  }
  if (op === "in" && items) {
    return (
      <div className="sf-rows" ref={rows.box}>
        {items.map((_, index) => (
          <div key={rows.keys[index]} className="sf-row" data-row>
            {item(`Value ${index + 1}`, index)}
            <Tool
              icon={X}
              label={`Remove value ${index + 1}`}
              onClick={() => {
                rows.removed(index);
                onChange(dropped(items, index));
              }}
            />
          </div>
        ))}
        <div className="sf-adds">
          <Add
            label="Add value"
            onClick={() => {
              rows.added();
              onChange([...items, ""]);
            }}
          />
        </div>
      </div>
    );
  }
  const starter = same(value, STARTER);
  return (
    <>
      {(like?.type === "party" || starter) && (
        <Field label="Whoever started the workflow" check>
          <Checkbox checked={starter} onChange={(on) => onChange(on ? STARTER : "")} />
        </Field>
      )}
      {!starter && one("Value", value, pointer, onChange)}
    </>
  );
}

function Clause({ rule, pointer, onChange, remove }: RuleProps<"clause">) {
  const { paths } = useScope();
  const { clause, negated } = rule;
  const at = negated ? below(pointer, "not") : pointer;
  const faults = useFaults(pointer);
  const like = splitPath(textOf(clause.field), paths).base;
  const write = (next: Data) => onChange({ ...rule, clause: next });
  const operators = new Set([...operatorsFor(like?.type), textOf(clause.op)]);
  const options = [false, true].flatMap((opposite) =>
    [...operators].map((op) => ({
      value: [op, opposite],
      label: OPERATORS[op]?.[Number(opposite)] ?? `${opposite ? "not " : ""}${op || "…"}`,
      group: opposite ? "Opposites" : undefined,
    })),
  );
  return (
    <>
      <div className="sf-row">
        <Field label="Field" pointer={below(at, "field")} bare>
          <PathInput
            value={textOf(clause.field)}
            onChange={(field) =>
              write(withField(clause, field, splitPath(field, paths).base?.type, like?.type))
            }
          />
        </Field>
        {remove}
      </div>
      <Field label="Test" pointer={below(at, "op")} bare>
        <Choice
          value={[textOf(clause.op), negated]}
          options={options}
          onChange={(choice) => {
            const [op, opposite] = choice as [string, boolean];
            onChange({ kind: "clause", negated: opposite, clause: withOperator(clause, op) });
          }}
        />
      </Field>
      <Operand
        clause={clause}
        like={like}
        pointer={below(at, "value")}
        onChange={(value) => write(patched(clause, { value }))}
      />
      {((clause.op === "contains" && like?.type !== "list") || "case" in clause) && (
        <Field label="Ignore upper and lower case" pointer={below(at, "case")} check>
          <Checkbox
            checked={clause.case === "insensitive"}
            onChange={(on) => write(patched(clause, { case: on ? "insensitive" : undefined }))}
          />
        </Field>
      )}
      <Messages faults={faults} />
    </>
  );
}

/** With `lone`, the group is not in the document: it stands around one clause, or none. */
function Members(props: RuleProps<"group"> & { depth: number; lone?: boolean }) {
  const { rule, pointer, onChange, remove, lone } = props;
  const { members, joiner, negated } = rule;
  const depth = props.depth + Number(negated) + 1;
  const rows = useRows(members.length);
  const faults = useFaults(remove ? pointer : undefined);
  const write = (next: unknown[]) => onChange({ ...rule, members: next });
  function add(member: unknown) {
    rows.added();
    write([...members, member]);
  }
  return (
    <div className="sf-rows" ref={rows.box}>
      {!lone && (
        <div className="sf-row">
          <Choice
            name="How the rules combine"
            value={[joiner, negated]}
            options={JOINERS}
            onChange={(choice) => {
              const [next, opposite] = choice as [Joiner, boolean];
              onChange({ ...rule, joiner: next, negated: opposite });
            }}
          />
          {remove}
        </div>
      )}
      {members.map((member, index) => {
        const inner = readRule(member);
        const name = `${inner?.kind === "group" ? "group" : "rule"} ${index + 1}`;
        const shared = {
          pointer: lone ? pointer : `${pointer}${negated ? "/not" : ""}/${joiner}/${index}`,
          onChange: (next: Rule) => write(replaced(members, index, writeRule(next))),
          remove: (
            <Tool
              icon={X}
              label={`Remove ${name}`}
              onClick={() => {
                rows.removed(index);
                write(dropped(members, index));
              }}
            />
          ),
        };
        return (
          <fieldset key={rows.keys[index]} className="sf-card" aria-label={humanize(name)} data-row>
            {inner?.kind === "clause" && <Clause {...shared} rule={inner} />}
            {inner?.kind === "group" && <Members {...shared} rule={inner} depth={depth} />}
            {!inner && (
              <JsonPart
                schema={{}}
                hint={{}}
                label="As JSON"
                pointer={shared.pointer}
                action={shared.remove}
                value={member}
                onChange={(next) => write(replaced(members, index, next ?? NEW_CLAUSE))}
              />
            )}
          </fieldset>
        );
      })}
      <div className="sf-adds">
        <Add label="Add rule" onClick={() => add(NEW_CLAUSE)} />
        {members.length > 0 && depth < DEEPEST - 1 && (
          <Add
            label="Add group"
            onClick={() => add({ [joiner === "all" ? "any" : "all"]: [NEW_CLAUSE] })}
          />
        )}
      </div>
      <Messages faults={faults} />
    </div>
  );
}

export function ConditionEditor(props: PartProps) {
  const { value, onChange, pointer } = props;
  const rule = readRule(value);
  const lone = rule?.kind !== "group";
  const members = value === undefined ? [] : [value];
  const group: GroupRule = lone ? { kind: "group", joiner: "all", negated: false, members } : rule;
  function write(next: Rule) {
    const held = (next as GroupRule).members;
    onChange(held.length === 0 || (lone && held.length === 1) ? held[0] : writeRule(next));
  }
  return (
    <Group {...props}>
      <Members rule={group} lone={lone} pointer={pointer} depth={0} onChange={write} />
    </Group>
  );
}

/** A wait's filter, in which `trigger.*` is the event that came. */
export function EventFilterEditor(props: PartProps) {
  const scope = useScope();
  const others = scope.paths.filter((each) => !each.path.startsWith("trigger."));
  const event = { ...PAYLOAD, label: "The event's data", group: "The event" };
  return (
    <InScope value={{ ...scope, paths: [event, ...others] }}>
      <ConditionEditor {...props} />
    </InScope>
  );
}
