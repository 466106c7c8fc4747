import { Field } from "../frames";
import { Choice, TextInput } from "../inputs";
import type { Editor, PartProps } from "../schema";
import { type Scope, useScope } from "./scope";

type Names = (scope: Scope) => string[] | undefined;

/** Any text, with the known names suggested. */
export function suggesting(names: Names): Editor {
  return function NameEditor(props: PartProps) {
    const suggestions = names(useScope())?.map((name) => ({ value: name }));
    const { value, onChange, hint } = props;
    return (
      <Field {...props}>
        <TextInput {...{ value, onChange, suggestions }} placeholder={hint.placeholder} />
      </Field>
    );
  };
}

/** One of the names that the application has registered, or any text while none is known. */
export function choosing(names: Names): Editor {
  const Typed = suggesting(names);
  return function ChosenNameEditor(props: PartProps) {
    const options = names(useScope())?.map((name) => ({ value: name, label: name }));
    const { value, onChange, hint, required } = props;
    if (!options?.length) return <Typed {...props} />;
    return (
      <Field {...props}>
        <Choice
          {...{ value, onChange, options }}
          unset={required ? undefined : (hint.unset ?? "Choose…")}
        />
      </Field>
    );
  };
}

export const ZoneEditor = suggesting(() => ["UTC", ...Intl.supportedValuesOf("timeZone")]);
