import { expect, test } from "vitest";
import { instancesLink } from "../app/links";
import { filterOf, localTime, without } from "./filters";

test("a filter survives the address, and nothing else in it is taken for one", () => {
  const filter = { search: "a&b=#c ?", since: "2030-01-31T09:00:00+01:00" };
  const query = `${instancesLink(filter).split("?")[1]}&cursor=1&constructor=2&node=`;
  expect(filterOf(new URLSearchParams(query))).toEqual(filter);
});

test("a version goes with its definition", () => {
  expect(without({ definition: "a", version: 2, node: "n" }, "definition")).toEqual({ node: "n" });
});

test("a local time names the same instant", () => {
  expect(new Date(localTime("2030-01-31T09:00:00Z")).toISOString()).toBe(
    "2030-01-31T09:00:00.000Z",
  );
  expect(localTime("soon")).toBe("");
});
