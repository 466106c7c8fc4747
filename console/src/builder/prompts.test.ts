import { expect, test, vi } from "vitest";
import type { Graph } from "../graph/model";
import { prompted } from "./prompts";

vi.hoisted(() => vi.stubGlobal("location", { href: "http://localhost/" }));

const ONE_OF = { keyword: "oneOf", expected: ["approvers", "stages", "preset"] };
const lacks = (expected: string) => ({ keyword: "required", expected });

test.each([
  ["condition", {}, "", lacks("when"), "/when Add a rule"],
  ["loop", {}, "", lacks("max"), "/max Fill in “Most rounds”"],
  ["shop.pay", {}, "", lacks("when"), "/when Fill in “When”"],
  ["approval", {}, "", ONE_OF, "/approvers Choose who approves"],
  ["approval", { approvers: [], stages: [] }, "", ONE_OF, " as sent"],
  ["notify", { data: "" }, "/data", { keyword: "minLength" }, "/data Fill in “Variables”"],
  ["notify", { data: "a" }, "/data", { keyword: "minLength" }, "/data as sent"],
])("%s with %j at %j and %j reads %j", (type, config, path, params, said) => {
  const graph = { nodes: [{ id: "a", type, config }] } as Graph;
  const issue = { code: "invalid_config", severity: "error", message: "as sent", node: "a" };
  const shown = prompted({ ...issue, path, params }, graph);
  expect(`${shown.path} ${shown.message}`).toBe(said);
  expect(shown.severity).toBe("error");
});
