import { Braces, List } from "lucide-react";
import { createContext, useContext, useState } from "react";
import { objectOf } from "../../graph/model";
import { humanize } from "../../ui/format";
import { ListPart, MapPart } from "../collections";
import { below, type Data, patched } from "../data";
import { Field, Tool } from "../frames";
import { Checkbox, Choice, optionsOf, TextInput } from "../inputs";
import { JsonPart } from "../scalars";
import type { PartProps } from "../schema";
import {
  ANSWERS,
  answerOf,
  requiredIn,
  showsFields,
  withAnswer,
  withProperties,
  withRequired,
} from "./formFields";

const KINDS = optionsOf({
  text: "Text",
  long_text: "Long text",
  number: "Number",
  integer: "Whole number",
  boolean: "Yes or no",
  date: "Date",
  datetime: "Date and time",
  email: "Email address",
  choice: "One of a list",
});

const Form = createContext<{ schema: Data; onChange: (schema: Data) => void }>({
  schema: {},
  onChange: () => {},
});

function Question({ value, onChange, pointer, name = "" }: PartProps) {
  const form = useContext(Form);
  const property = objectOf(value);
  const required = requiredIn(form.schema);
  const others = required.filter((each) => each !== name);
  return (
    <>
      <Field label="Question" pointer={pointer}>
        <TextInput
          placeholder={humanize(name)}
          value={property.title}
          onChange={(title) => onChange(patched(property, { title }))}
        />
      </Field>
      <Field label="Answer">
        <Choice
          value={answerOf(property) ?? "As its JSON says"}
          options={KINDS}
          onChange={(answer) => onChange(withAnswer(property, String(answer)))}
        />
      </Field>
      {Array.isArray(property.enum) && (
        <ListPart
          schema={{ items: { type: "string" } }}
          hint={{ noun: "option" }}
          label="Options"
          pointer={below(pointer, "enum")}
          value={property.enum}
          onChange={(options) => onChange(patched(property, { enum: options }))}
          required
        />
      )}
      <Field label="Required" check>
        <Checkbox
          checked={required.includes(name)}
          onChange={(on) =>
            form.onChange(withRequired(form.schema, on ? [...others, name] : others))
          }
        />
      </Field>
    </>
  );
}

/** The questions of a form step. Any further rule of the schema is kept, and shown as JSON. */
export function FormFieldsEditor(props: PartProps) {
  const { value, onChange } = props;
  const [json, setJson] = useState<boolean>();
  const schema =
    value === undefined ? { type: "object", additionalProperties: false } : objectOf(value);
  const raw = json || !showsFields(value);
  const action = showsFields(value) && (
    <Tool
      icon={raw ? List : Braces}
      label={raw ? "Show as questions" : "Show as JSON Schema"}
      focused={json !== undefined}
      onClick={() => setJson(!raw)}
    />
  );
  if (raw) {
    const write = (next: unknown) => {
      setJson(true);
      onChange(next);
    };
    return <JsonPart {...props} action={action} onChange={write} />;
  }
  return (
    <Form value={{ schema, onChange }}>
      <MapPart
        {...props}
        action={action}
        schema={{ additionalProperties: { type: "object" } }}
        hint={{ ...props.hint, noun: "question", fresh: ANSWERS.text, each: { editor: Question } }}
        entries={below(props.pointer, "properties")}
        value={schema.properties}
        onChange={(properties) => onChange(withProperties(schema, objectOf(properties)))}
      />
    </Form>
  );
}
