import { humanize } from "../ui/format";
import { same } from "./data";
import { Field, Group } from "./frames";
import {
  Checkbox,
  Choice,
  InstantInput,
  JsonInput,
  NumberInput,
  type Option,
  PickedInput,
  TextInput,
  YES_OR_NO,
} from "./inputs";
import { type Hint, LONG_TEXT, listedIn, type PartProps, type Schema } from "./schema";

function placeholderOf({ hint, schema }: PartProps): string | undefined {
  return hint.placeholder ?? (schema.default == null ? undefined : `Default: ${schema.default}`);
}

function optionsIn(schema: Schema, hint: Hint): Option[] {
  return (listedIn(schema) ?? []).map(({ value, title }) => {
    const name = typeof value === "string" ? value : JSON.stringify(value);
    const words = /^[a-z_]+$/.test(name) ? humanize(name) : name;
    const given = Object.entries(hint.options ?? {}).find(([key]) => key === name)?.[1];
    return { value, label: given ?? title ?? words };
  });
}

export function TextPart(props: PartProps) {
  const { format, maxLength = 0 } = props.schema;
  const input = { value: props.value, onChange: props.onChange, placeholder: placeholderOf(props) };
  return (
    <Field {...props}>
      {format === "date-time" ? (
        <InstantInput {...input} />
      ) : format === "date" ? (
        <PickedInput {...input} type="date" />
      ) : (
        <TextInput
          {...input}
          inputMode={format === "email" ? "email" : format === "uri" ? "url" : undefined}
          multiline={format === "textarea" || (maxLength > LONG_TEXT && !format)}
        />
      )}
    </Field>
  );
}

export function NumberPart(props: PartProps) {
  const { minimum, exclusiveMinimum } = props.schema;
  return (
    <Field {...props}>
      <NumberInput
        value={props.value}
        onChange={props.onChange}
        placeholder={placeholderOf(props)}
        decimal={props.schema.format === "decimal"}
        unsigned={(minimum ?? exclusiveMinimum ?? -1) >= 0}
      />
    </Field>
  );
}

export function EnumPart(props: PartProps) {
  const { schema, hint, value, onChange, required } = props;
  const options = optionsIn(schema, hint);
  const usual = required ? undefined : options.find((each) => same(each.value, schema.default));
  // Leaving it out already means the default, so that is listed only where it is written.
  const listed = options.filter((option) => option !== usual || same(value, usual.value));
  const unset = hint.unset ?? (usual ? `${usual.label} (default)` : "Not set");
  return (
    <Field {...props}>
      <Choice
        value={value}
        onChange={onChange}
        options={listed}
        unset={required ? undefined : unset}
      />
    </Field>
  );
}

/** A required answer is a choice, since an untouched box would look like a "no" and send nothing. */
export function BooleanPart(props: PartProps) {
  const { value, onChange } = props;
  return props.required ? (
    <Field {...props}>
      <Choice value={value} onChange={onChange} options={YES_OR_NO} />
    </Field>
  ) : (
    <Field {...props} check>
      <Checkbox checked={(value ?? props.schema.default) === true} onChange={onChange} />
    </Field>
  );
}

/** Any number of an enum's values. `schema` is that of one. */
export function SeveralPart(props: PartProps) {
  const held = Array.isArray(props.value) ? props.value : [];
  const options = optionsIn(props.schema, props.hint);
  const strays = held.filter((value) => !options.some((option) => same(option.value, value)));
  return (
    <Group {...props}>
      <div className="sf-checks">
        {[...options, ...strays.map((value) => ({ value, label: JSON.stringify(value) }))].map(
          ({ value, label }) => (
            <Field key={JSON.stringify(value)} label={label} check>
              <Checkbox
                checked={held.some((each) => same(each, value))}
                onChange={(on) =>
                  props.onChange(on ? [...held, value] : held.filter((each) => !same(each, value)))
                }
              />
            </Field>
          ),
        )}
      </div>
    </Group>
  );
}

export function JsonPart(props: PartProps) {
  return (
    <Field {...props} label={props.label || "Data"}>
      <JsonInput
        value={props.value}
        onChange={props.onChange}
        placeholder={props.hint.placeholder}
      />
    </Field>
  );
}
