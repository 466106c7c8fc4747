import { expect, test } from "vitest";
import { cloneJson, isExactNumber, parseJson } from "./json";

test.each([
  "9007199254740993",
  "-1000000000000000000000000",
  "0.1000000000000000000001",
  "1e400",
  "1e-400",
])("%s keeps every digit both ways", (number) => {
  const text = `{"a":[${number}]}`;
  expect(isExactNumber(parseJson(number))).toBe(true);
  expect(JSON.stringify(cloneJson(parseJson(text)))).toBe(text);
});

test("a number that a double holds stays a number", () => {
  expect(parseJson("[0, 0.0, 100.0, 0.1, 1e-07, -12, 1.5E+3]")).toEqual([
    0, 0, 100, 0.1, 1e-7, -12, 1500,
  ]);
});

test("an object that only looks like an exact number is not one", () => {
  expect(isExactNumber(parseJson('{"rawJSON": "1"}'))).toBe(false);
});
