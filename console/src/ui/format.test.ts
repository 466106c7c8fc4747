import { expect, test } from "vitest";
import { formatRelative } from "./format";

test.each([
  [-30, "just now"],
  [-59, "just now"],
  [-60, "1 minute ago"],
  [-3580, "1 hour ago"],
  [45, "in a moment"],
])("%i seconds from now reads %j", (seconds, said) => {
  expect(formatRelative(seconds * 1000, 0)).toBe(said);
});
