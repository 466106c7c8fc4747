import { createElement } from "react";
import { renderToStaticMarkup } from "react-dom/server";
import { expect, test } from "vitest";
import { parseJson } from "../api/json";
import { SchemaForm } from "./SchemaForm";

function drawn(schema: object, value: unknown) {
  const onChange = () => expect.unreachable("showing a value changed it");
  return renderToStaticMarkup(createElement(SchemaForm, { schema, value, onChange }));
}

test("a value is shown as it is, with no default in it", () => {
  const schema = {
    properties: {
      kg: { type: "number" },
      "a.b": { type: "string", default: "usual" },
      size: { anyOf: [{ $ref: "#/$defs/size" }, { type: "null" }] },
    },
    $defs: { size: { enum: ["small", "XL"] } },
  };
  const page = drawn(schema, parseJson('{"kg": 0.12345678901234567890123, "stray": [7]}'));
  expect(page).toContain('value="0.12345678901234567890123"');
  expect(page).toMatch(/placeholder="Default: usual"[^>]*value=""/);
  expect(page).toContain(">XL</option>");
  expect(page).toContain("[\n  7\n]</textarea>");
  expect(page).not.toContain('type="submit"');
});

test("a condition of the schema brings its fields", () => {
  const schema = JSON.parse(`{
    "properties": {"post": {"type": "boolean"}},
    "if": {"properties": {"post": {"const": true}}, "required": ["post"]},
    "then": {"properties": {"street": {"type": "string"}}}
  }`);
  expect(drawn(schema, { post: true })).toContain("Street");
  expect(drawn(schema, {})).not.toContain("Street");
});

test("a schema that refers to itself or to nothing is still drawn", () => {
  const tree = { properties: { name: { type: "string" }, next: { $ref: "#/$defs/tree" } } };
  const schema = { properties: { tree: { $ref: "#/$defs/tree" } }, $defs: { tree } };
  const page = drawn(schema, { tree: { name: "oak", next: { name: "elm" } } });
  for (const text of ['value="oak"', 'value="elm"', "Add next"]) expect(page).toContain(text);
  expect(drawn({ properties: { a: { $ref: "#/nowhere" } } }, { a: "kept" })).toContain("kept");
});
