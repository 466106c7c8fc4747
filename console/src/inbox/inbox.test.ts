import { expect, test } from "vitest";
import { deadline } from "./deadlines";
import { byPointer } from "./faults";

test.each([
  [0, "past", "Deadline passed"],
  [0.5, "near", "Under a minute left"],
  [119.9, "near", "119 min left"],
  [23.9 * 60, "near", "23 hours left"],
  [24 * 60, "far", "24 hours left"],
  [71 * 60, "far", "2 days left"],
])("a deadline in %d minutes is %s", (minutes, urgency, text) => {
  expect(deadline(new Date(minutes * 60_000).toISOString(), 0)).toEqual({ urgency, text });
});

test("the server's paths become pointers", () => {
  const details = {
    kg: "data.kg: must be at least 0",
    "items[1].name": "data.items[1].name is required",
    "a.b/c": "data.a.b/c is required",
    "to.v1.2": "data.to.v1.2: must be text",
  };
  const data = { kg: -1, items: [{}, {}], to: { "v1.2": 3 } };
  expect(byPointer(details, { properties: { "a.b/c": {} } }, data)).toEqual({
    "/kg": "Must be at least 0",
    "/items/1/name": "This is required",
    "/a.b~1c": "This is required",
    "/to/v1.2": "Must be text",
  });
});

test("a fault of the whole is not taken for a field called data", () => {
  expect(byPointer({ data: "data: must have 2 keys" }, {}, {})).toEqual({ "": "Must have 2 keys" });
  expect(byPointer({ data: "data.data is required" }, {}, {})).toEqual({
    "/data": "This is required",
  });
});
