/** Right-angled edges that go round nodes, and share a stretch only if they share a target. */

import { NODE_HEIGHT } from "./layout";
import type { Point } from "./model";

export interface Box extends Point {
  width: number;
}

/** Relative to the edge's ends where it can be, so that it follows a node being dragged. */
export interface Route {
  /** How far below its source it turns, and how far above its target. */
  drop: number;
  rise: number;
  /** Where its long upright stretch runs. */
  column: "source" | "target" | number;
}

interface Stretch {
  at: number;
  low: number;
  high: number;
  target: string;
}

const CLEARANCE = 20;
const TURN = 16;
const LANE = 9;
const LANES = 3;
const RADIUS = 8;

function stretch(at: number, one: number, other: number, target: string): Stretch {
  return { at, low: Math.min(one, other), high: Math.max(one, other), target };
}

function clashes(taken: Stretch[], { at, low, high, target }: Stretch): boolean {
  return taken.some(
    (each) =>
      Math.abs(each.at - at) < LANE && each.target !== target && each.low < high && low < each.high,
  );
}

/** Gives a function that routes one edge after another among these nodes. */
function router(boxes: Box[]): (from: Point, to: Point, target: string) => Route {
  const uprights: Stretch[] = [];
  const levels: Stretch[] = [];

  function lane(y: number, way: 1 | -1, one: number, other: number, target: string): number {
    for (let offset = TURN; ; offset += LANE) {
      const level = stretch(y + way * offset, one, other, target);
      if (offset < TURN + LANE * (LANES - 1) && clashes(levels, level)) continue;
      levels.push(level);
      return offset;
    }
  }

  return (from, to, target) => {
    const { low, high } = stretch(0, from.y + TURN, to.y - TURN, target);
    const between = boxes.filter((box) => box.y < high && box.y + NODE_HEIGHT > low);
    const free = (x: number) =>
      !between.some((box) => x > box.x - CLEARANCE && x < box.x + box.width + CLEARANCE) &&
      !clashes(uprights, { at: x, low, high, target });
    const search = (way: 1 | -1) => {
      let x = from.x;
      while (!free(x)) x = (Math.round(x / (LANE + 3)) + way) * (LANE + 3);
      return x;
    };
    const downwards = to.y > from.y;
    let column: Route["column"];
    if (downwards && (!between.length || free(to.x))) column = "target";
    else if (downwards && free(from.x)) column = "source";
    else {
      const detour = (x: number) => Math.abs(x - from.x) + Math.abs(x - to.x);
      const [left, right] = [search(-1), search(1)];
      column = detour(left) < detour(right) ? left : right;
    }
    const x = columnOf(column, from, to);
    if (between.length) uprights.push({ at: x, low, high, target });
    return {
      column,
      drop: lane(from.y, 1, from.x, x, target),
      rise: lane(to.y, -1, x, to.x, target),
    };
  };
}

export type Ends = [from: Point, to: Point, target: string];

let latest = { geometry: "", routes: [] as Route[] };

/** Most edits move nothing, so the last answer is kept. */
export function routesOf(boxes: Box[], edges: Ends[]): Route[] {
  const geometry = JSON.stringify([boxes, edges]);
  if (geometry !== latest.geometry) {
    const route = router(boxes);
    latest = { geometry, routes: edges.map((ends) => route(...ends)) };
  }
  return latest.routes;
}

function columnOf(column: Route["column"], from: Point, to: Point): number {
  return column === "source" ? from.x : column === "target" ? to.x : column;
}

export function corners(from: Point, to: Point, { drop, rise, column }: Route): Point[] {
  const below = { x: from.x, y: from.y + drop };
  const above = { x: to.x, y: to.y - rise };
  if (to.y > from.y && column === "target") return [from, below, { x: to.x, y: below.y }, to];
  if (to.y > from.y && column === "source") return [from, { x: from.x, y: above.y }, above, to];
  const x = typeof column === "number" ? column : (from.x + to.x) / 2;
  return [from, below, { x, y: below.y }, { x, y: above.y }, above, to];
}

export function svgPath(points: Point[]): string {
  const towards = (at: Point, other: Point) => {
    const length = Math.hypot(other.x - at.x, other.y - at.y);
    const part = length ? Math.min(RADIUS / length, 0.5) : 0;
    return `${at.x + (other.x - at.x) * part} ${at.y + (other.y - at.y) * part}`;
  };
  const parts = points.map((at, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    if (!before || !after) return `${before ? "L" : "M"}${at.x} ${at.y}`;
    return `L${towards(at, before)}Q${at.x} ${at.y} ${towards(at, after)}`;
  });
  return parts.join("");
}
