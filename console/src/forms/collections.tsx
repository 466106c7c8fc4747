import { ArrowDown, ArrowUp, X } from "lucide-react";
import { useState } from "react";
import { objectOf } from "../graph/model";
import { humanize } from "../ui/format";
import { below, patched, renamed, unlessEmpty, without } from "./data";
import { Add, Group, Tool } from "./frames";
import { Refusal, useDraft } from "./inputs";
import { Part, useResolved } from "./Part";
import { dropped, replaced, swapped, useRows } from "./rows";
import { blankOf, type PartProps, schemaOf, typesOf } from "./schema";

export function ListPart(props: PartProps) {
  const { schema, hint, value, required } = props;
  const items = Array.isArray(value) ? value : [];
  const rows = useRows(items.length);
  const each = useResolved(schemaOf(schema.items), undefined);
  const noun = hint.noun ?? "item";
  const blank = hint.fresh ?? blankOf(each);
  const cards = hint.ordered ?? (typesOf(each)[0] === "object" && !hint.each?.editor);
  const onChange = (next: unknown[]) => props.onChange(required ? next : unlessEmpty(next));
  function swap(index: number, other: number) {
    rows.swapped(index, other);
    onChange(swapped(items, index, other));
  }
  return (
    <Group {...props}>
      <div className="sf-rows" ref={rows.box}>
        {items.map((item, index) => {
          const name = `${noun} ${index + 1}`;
          const remove = (
            <Tool
              icon={X}
              label={`Remove ${name}`}
              onClick={() => {
                rows.removed(index);
                onChange(dropped(items, index));
              }}
            />
          );
          return (
            <div key={rows.keys[index]} className={cards ? "sf-card" : "sf-row"} data-row>
              {cards && (
                <div className="sf-head">
                  <span className="field-label">{humanize(name)}</span>
                  {index > 0 && (
                    <Tool
                      icon={ArrowUp}
                      label={`Move ${name} up`}
                      onClick={() => swap(index, index - 1)}
                    />
                  )}
                  {index < items.length - 1 && (
                    <Tool
                      icon={ArrowDown}
                      label={`Move ${name} down`}
                      onClick={() => swap(index, index + 1)}
                    />
                  )}
                  {remove}
                </div>
              )}
              <Part
                schema={schemaOf(schema.items)}
                hint={hint.each ?? {}}
                label={humanize(name)}
                pointer={below(props.pointer, index)}
                value={item}
                onChange={(next) =>
                  onChange(replaced(items, index, next === undefined ? blankOf(each) : next))
                }
                required
                bare
              />
              {!cards && remove}
            </div>
          );
        })}
        <div className="sf-adds">
          <Add
            label={`Add ${noun}`}
            disabled={items.length >= (schema.maxItems ?? Number.POSITIVE_INFINITY)}
            onClick={() => {
              rows.added();
              onChange([...items, blank]);
            }}
          />
        </div>
      </div>
    </Group>
  );
}

interface KeyProps {
  label: string;
  value: string;
  taken: string[];
  onChange: (key: string) => void;
}

function KeyInput({ label, value, taken, onChange }: KeyProps) {
  const { text, type, refusal } = useDraft(value, onChange, String, (typed) => {
    if (typed !== value && taken.includes(typed)) throw new Error("Another row has this name.");
    return typed;
  });
  return (
    <div className="sf-field">
      <input
        className="input sf-key"
        aria-label={label}
        placeholder={label}
        autoComplete="off"
        value={text}
        onChange={(event) => type(event.target.value)}
      />
      <Refusal>{refusal}</Refusal>
    </div>
  );
}

/** An object whose keys the author names. `entries` points to it, if `pointer` is to more. */
export function MapPart(props: PartProps & { entries?: string }) {
  const { schema, hint, required } = props;
  const data = objectOf(props.value);
  const rows = useRows(Object.keys(data).length);
  const [names, setOrder] = useOrder(Object.keys(data));
  const each = schemaOf(schema.additionalProperties);
  const blank = blankOf(useResolved(each, undefined));
  const noun = hint.noun ?? "entry";
  return (
    <Group {...props}>
      <div className="sf-rows" ref={rows.box}>
        {names.map((name, index) => (
          <div key={rows.keys[index]} className="sf-card" data-row>
            <div className="sf-row">
              <KeyInput
                label={hint.keyTitle ?? "Name"}
                value={name}
                taken={names}
                onChange={(to) => {
                  setOrder(replaced(names, index, to));
                  props.onChange(renamed(data, name, to));
                }}
              />
              <Tool
                icon={X}
                label={`Remove ${noun} ${name}`}
                onClick={() => {
                  rows.removed(index);
                  const rest = without(data, [name]);
                  props.onChange(required ? rest : unlessEmpty(rest));
                }}
              />
            </div>
            <Part
              schema={each}
              hint={hint.each ?? {}}
              label={name ? `Value of ${name}` : "Value"}
              name={name}
              pointer={below(props.entries ?? props.pointer, name)}
              value={data[name]}
              onChange={(next) =>
                props.onChange(patched(data, { [name]: next === undefined ? blank : next }))
              }
              required
              bare
            />
          </div>
        ))}
        <div className="sf-adds">
          <Add
            label={`Add ${noun}`}
            disabled={names.includes("")}
            onClick={() => {
              rows.added();
              setOrder([...names, ""]);
              props.onChange(patched(data, { "": hint.fresh ?? blank }));
            }}
          />
        </div>
      </div>
    </Group>
  );
}

/** An object lists keys such as "404" first, which would move a row while its name is typed. */
function useOrder(names: string[]) {
  const [order, setOrder] = useState(names);
  const kept = order.filter((name) => names.includes(name));
  return [Array.from(new Set([...kept, ...names])), setOrder] as const;
}
