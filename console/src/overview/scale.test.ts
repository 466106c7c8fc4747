import { expect, test } from "vitest";
import { axisTop } from "./scale";

test("an axis ends on a round number with a whole half", () => {
  expect([0, 1, 3, 9, 10, 21, 850].map(axisTop)).toEqual([2, 2, 4, 10, 10, 30, 1000]);
});
