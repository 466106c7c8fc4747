import { useState } from "react";
import { isObject } from "../../graph/model";
import { MapPart } from "../collections";
import { Field } from "../frames";
import { NumberInput } from "../inputs";
import type { PartProps } from "../schema";
import { valueEditor } from "./ValueEditor";
import { kindOf } from "./values";

const AnyValue = valueEditor({ also: ["secret"] });

/** Named values, unless the body is something other than an object. */
export function BodyEditor(props: PartProps) {
  const { value, hint } = props;
  const named = value === undefined || (isObject(value) && kindOf(value, true) === "json");
  const [whole] = useState(!named);
  if (whole || !named) return <AnyValue {...props} />;
  return (
    <MapPart {...props} schema={{}} hint={{ ...hint, noun: "value", each: { editor: AnyValue } }} />
  );
}

/** Text such as "PT10S" is as good as a number here. */
export function SecondsEditor(props: PartProps) {
  const { value, onChange, schema } = props;
  return (
    <Field {...props}>
      <NumberInput {...{ value, onChange }} placeholder={`Default: ${schema.default}`} quiet />
    </Field>
  );
}
