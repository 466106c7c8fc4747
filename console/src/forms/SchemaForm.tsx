// Not the package's index, which imports Ajv.
import Form from "@rjsf/core/lib/components/Form.js";
import type { FieldProps } from "@rjsf/utils";
import { createContext, type ReactNode, useContext, useId, useMemo } from "react";
import { humanize } from "../ui/format";
import { FaultScope } from "./faults";
import { carriedIn, ObjectFieldTemplate } from "./ObjectPart";
import { Editors, Part, Rjsf } from "./Part";
import { PlainPart } from "./PlainPart";
import { type PartProps, schemaOf } from "./schema";
import { validator } from "./validator";
import "./forms.css";

const Root = createContext<PartProps | undefined>(undefined);

/**
 * RJSF's own copy of the data gains defaults and loses what does not fit, so it is never given the
 * value: the root reads the caller's, and each change goes straight back.
 */
function SchemaField({ name, schema, uiSchema, registry, ...field }: FieldProps) {
  const root = useContext(Root);
  const editors = useContext(Editors) ?? PlainPart;
  if (root && !field.fieldPathId.path.length) {
    return (
      <Rjsf value={registry}>
        <Editors value={editors}>
          <Part {...root} />
        </Editors>
      </Rjsf>
    );
  }
  const { hint, pointer } = carriedIn(uiSchema);
  return (
    <Part
      schema={schemaOf(schema)}
      hint={hint}
      label={hint.title ?? schema.title ?? humanize(name)}
      pointer={pointer}
      value={field.formData}
      onChange={(value) => field.onChange(value, field.fieldPathId.path)}
      required={field.required}
    />
  );
}

const FIELDS = { SchemaField };
const TEMPLATES = { ObjectFieldTemplate };
const NO_DEFAULTS = { emptyObjectFields: "skipDefaults", constAsDefaults: "never" } as const;

/** The parts of a schema that stands alone, with its own `$defs`. */
export function SchemaParts(props: PartProps) {
  // RJSF gets only what references lead to, so it has no defaults to work out.
  const { $defs, definitions } = props.schema;
  const shared = useMemo(() => ({ $defs, definitions }), [$defs, definitions]);
  return (
    <Root value={props}>
      <Form
        tagName="div"
        className="sf-stack"
        idPrefix={useId()}
        schema={shared}
        validator={validator}
        fields={FIELDS}
        templates={TEMPLATES}
        experimental_defaultFormStateBehavior={NO_DEFAULTS}
        showErrorList={false}
      >
        {true /* any child takes the place of RJSF's submit button */}
      </Form>
    </Root>
  );
}

export function FormFrame({ disabled, children }: { disabled?: boolean; children: ReactNode }) {
  return (
    <fieldset className="sf sf-stack" disabled={disabled} role="presentation">
      {children}
    </fieldset>
  );
}

export interface SchemaFormProps<T> {
  schema: object;
  value: T;
  onChange: (value: T) => void;
  /** Messages by JSON pointer. One that fits no field is shown at the top. */
  errors?: Record<string, string>;
  disabled?: boolean;
  /** The object as a whole may stay empty. */
  optional?: boolean;
}

/** The fields for an object, with no `<form>` or button of its own. Showing a value never changes it. */
export function SchemaForm<T>({
  schema,
  value,
  onChange,
  errors,
  disabled,
  optional,
}: SchemaFormProps<T>) {
  const faults = useMemo(
    () => Object.entries(errors ?? {}).map(([pointer, message]) => ({ pointer, message })),
    [errors],
  );
  return (
    <FormFrame disabled={disabled}>
      <FaultScope faults={faults}>
        <SchemaParts
          schema={{ type: "object", ...schema }}
          hint={{}}
          label=""
          pointer=""
          value={value}
          onChange={(next) => onChange((next ?? {}) as T)}
          required={!optional}
        />
      </FaultScope>
    </FormFrame>
  );
}
