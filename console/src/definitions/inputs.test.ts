import { expect, test } from "vitest";
import { inputSchema } from "./inputs";

test("a trigger's inputs become a schema", () => {
  const inputs = [
    { name: "size", type: "enum", options: ["s", 2], required: true, label: "Size" },
    { name: "tags", type: "list", options: ["a"] },
    { name: "mail", type: "string", rules: ["email"] },
  ];
  expect(inputSchema({ inputs })).toMatchObject({
    required: ["size"],
    properties: {
      size: { title: "Size", enum: ["s", 2] },
      tags: { type: "array", items: { enum: ["a"] } },
      mail: { format: "email" },
    },
  });
  expect(inputSchema({})).toBeUndefined();
});
