import { type OutputUnit, type Schema, Validator } from "@cfworker/json-schema";
import { type RJSFSchema, toErrorSchema, type ValidatorType } from "@rjsf/utils";

/** Interprets the schema: RJSF's usual validator compiles it, which the page's policy forbids. */
function faultsOf(schema: RJSFSchema, data: unknown, root?: RJSFSchema): OutputUnit[] {
  const whole = { $defs: root?.$defs, definitions: root?.definitions, allOf: [schema] };
  // Copies, since the library marks the schema and refuses `undefined`.
  const [rules, instance] = JSON.parse(JSON.stringify([whole, data ?? null])) as [Schema, unknown];
  return new Validator(rules, "2020-12", false).validate(instance).errors;
}

export const validator: ValidatorType = {
  isValid(schema, data, root) {
    try {
      return data !== undefined && faultsOf(schema, data, root).length === 0;
    } catch {
      return false; // a pattern or reference that only the server can follow
    }
  },
  rawValidation<Result>(schema: RJSFSchema, data: unknown) {
    return { errors: faultsOf(schema, data, schema) as Result[] };
  },
  validateFormData(data, schema) {
    const errors = faultsOf(schema, data, schema).map((fault) => ({
      name: fault.keyword,
      message: fault.error,
      property: fault.instanceLocation.slice(1).replaceAll("/", "."),
      stack: fault.error,
    }));
    return { errors, errorSchema: toErrorSchema(errors) };
  },
};
