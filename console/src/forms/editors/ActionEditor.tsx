import { isObject, objectOf } from "../../graph/model";
import { below } from "../data";
import { Field } from "../frames";
import { Choice } from "../inputs";
import { SchemaParts } from "../SchemaForm";
import { JsonPart } from "../scalars";
import type { Editor, Hint, PartProps } from "../schema";
import { useScope } from "./scope";
import { marked } from "./shared";

/** An escalation's action: one of the catalogue's, with the form of its own schema. */
export function actionEditor(hintOf: (type: string) => Hint): Editor {
  return function ActionEditor(props: PartProps) {
    const actions = useScope().catalogue?.escalation_actions ?? [];
    const { type } = objectOf(props.value);
    const action = actions.find((each) => each.key === type);
    if (!isObject(props.value) || !action) return <JsonPart {...props} />;
    const hint = hintOf(action.key);
    return (
      <>
        <Field
          label="Do"
          pointer={below(props.pointer, "type")}
          hint={{ help: action.description }}
        >
          <Choice
            value={type}
            options={actions.map(({ key, label }) => ({ value: key, label }))}
            onChange={(next) => props.onChange({ type: next })}
          />
        </Field>
        <SchemaParts
          {...props}
          key={action.key}
          schema={marked(action.config_schema)}
          hint={{ ...hint, hidden: "type" }}
        />
      </>
    );
  };
}
