import { getUiOptions, type ObjectFieldTemplateProps, RJSF_REF_KEY } from "@rjsf/utils";
import { useRef, useState } from "react";
import { objectOf } from "../graph/model";
import { below, type Data, own, patched, unlessEmpty, without } from "./data";
import { Add, Field, Fold, Group } from "./frames";
import { Choice } from "./inputs";
import { useRegistry } from "./Part";
import type { Hint, Mode, PartProps } from "./schema";

/** What RJSF carries, as `ui:options`, from an object to its template and to each property. */
export interface Carried {
  hint: Hint;
  pointer: string;
}

export function carriedIn(uiSchema: unknown): Carried {
  return getUiOptions(objectOf(uiSchema)) as unknown as Carried;
}

function useMode({ hint, value, onChange }: PartProps) {
  const data = objectOf(value);
  const modes = hint.modes?.options ?? [];
  const [chosen, setChosen] = useState<string>();
  // Arrowing through the choice passes every mode, so each one's keys are kept to be put back.
  const shelf = useRef<Record<string, Data>>({});
  const holds = (mode: Mode) => mode.holds?.(data) ?? own(data, mode.keys[0] ?? "") !== undefined;
  const last = modes.find((mode) => mode.label === chosen);
  const held = last && holds(last) ? last : modes.find(holds);
  if (held && held !== last) setChosen(held.label);
  const mode = held ?? last ?? (hint.modes?.key ? undefined : modes[0]);
  const keys = modes.flatMap((each) => each.keys);
  function choose(label: unknown) {
    const next = modes.find((each) => each.label === label);
    if (!next) return;
    const rest = without(data, keys);
    if (mode) shelf.current[mode.label] = without(data, Object.keys(rest));
    const alike = (key: string) =>
      next.keys.includes(key) &&
      key !== hint.modes?.key &&
      !mode?.hints?.[key] &&
      !next.hints?.[key];
    const carried = without(
      data,
      Object.keys(data).filter((key) => !alike(key)),
    );
    setChosen(next.label);
    onChange({ ...rest, ...next.fresh, ...shelf.current[next.label], ...carried });
  }
  return { mode, choose, foreign: keys.filter((key) => !mode?.keys.includes(key)) };
}

export function ObjectPart(props: PartProps) {
  const { schema, hint, pointer, required } = props;
  const registry = useRegistry();
  const data = objectOf(props.value);
  const { mode, choose, foreign } = useMode(props);
  const hints = { ...hint.keys, ...mode?.hints };
  const declared = schema.properties ?? {};
  const hintOf = (name: string): Hint => (own(hints, name) as Hint | undefined) ?? {};
  const offered = (name: string) =>
    Object.hasOwn(declared, name) && !foreign.includes(name) && (hintOf(name).when?.(data) ?? true);
  const names = [...new Set([hints, declared, data].flatMap(Object.keys))].filter(
    (name) =>
      name !== (hint.hidden ?? hint.modes?.key) && (offered(name) || own(data, name) !== undefined),
  );
  const carry = (part: Hint, at: string) => ({ "ui:options": { hint: part, pointer: at } });
  const { ObjectField } = registry.fields;
  // A schema may refer to itself, so below the top a shared one is opened only on request.
  if (
    props.value == null &&
    RJSF_REF_KEY in schema &&
    pointer.lastIndexOf("/") > 0 &&
    !props.bare &&
    !hint.keys
  ) {
    return (
      <Group {...props}>
        <div className="sf-adds">
          <Add label={`Add ${props.label.toLowerCase()}`} onClick={() => props.onChange({})} />
        </div>
      </Group>
    );
  }
  return (
    <Group {...props} inset absent={!required && props.value === undefined}>
      {hint.modes && (
        <Field label={hint.modes.title} pointer={hint.modes.key && below(pointer, hint.modes.key)}>
          <Choice
            value={mode?.label ?? (hint.modes.key && own(data, hint.modes.key))}
            onChange={choose}
            options={hint.modes.options.map(({ label }) => ({ value: label, label }))}
          />
        </Field>
      )}
      {ObjectField && (
        <ObjectField
          name=""
          schema={{
            type: "object",
            required: schema.required,
            properties: Object.fromEntries(names.map((name) => [name, own(declared, name) ?? {}])),
          }}
          uiSchema={{
            ...Object.fromEntries(
              names.map((name) => [name, carry(hintOf(name), below(pointer, name))]),
            ),
            ...carry(hint, pointer),
            "ui:order": names,
          }}
          formData={data}
          fieldPathId={{ $id: "", path: [] }}
          registry={registry}
          onChange={(next, [name]) => {
            const changed = patched(data, { [String(name)]: next });
            props.onChange(required ? changed : unlessEmpty(changed));
          }}
          onBlur={() => {}}
          onFocus={() => {}}
        />
      )}
    </Group>
  );
}

export function ObjectFieldTemplate({ properties, uiSchema, formData }: ObjectFieldTemplateProps) {
  const { footer: Footer } = carriedIn(uiSchema).hint;
  const carried = (name: string) => carriedIn(uiSchema?.[name]);
  const rare = properties.filter(({ name }) => carried(name).hint.more);
  return (
    <>
      {properties.filter((each) => !rare.includes(each)).map((each) => each.content)}
      {Footer && <Footer data={formData} />}
      {rare.length > 0 && (
        <Fold
          title="More"
          pointers={rare.map(({ name }) => carried(name).pointer)}
          used={rare.some(({ name }) => own(formData, name) !== undefined)}
        >
          {rare.map((each) => each.content)}
        </Fold>
      )}
    </>
  );
}
