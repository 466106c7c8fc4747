import {
  Background,
  Controls,
  ReactFlow,
  type ReactFlowProps,
  useReactFlow,
  useViewportStore,
} from "@xyflow/react";
import "@xyflow/react/dist/style.css";
import { useEffect, useEffectEvent, useMemo, useRef, useState } from "react";
import { Arrow } from "./Arrow";
import "./graph.css";
import { NODE_HEIGHT } from "./layout";
import type { Graph } from "./model";
import { Step } from "./Step";
import {
  type Facts,
  type Marks,
  type RouteEdge,
  reusing,
  type Scene,
  type StepNode,
  sceneOf,
} from "./scene";

const NODE_TYPES = { step: Step };
const EDGE_TYPES = { route: Arrow };
const FIT = { maxZoom: 1, padding: "32px" } as const;
const MARGIN = 32;
const LEGIBLE = 0.55;
// A small graph is rendered whole, so that Tab and screen readers reach all of it.
const MANY = 60;

export function useScene(
  graph: Graph,
  facts: Map<string, Facts>,
  marks: Marks,
  editing: boolean,
  settled: boolean,
): Scene {
  const { path, live, counts, issues } = marks;
  const previous = useRef<Scene>({ nodes: [], edges: [] });
  return useMemo(() => {
    if (!settled) return previous.current;
    previous.current = reusing(
      previous.current,
      sceneOf(graph, facts, { path, live, counts, issues }, editing),
    );
    return previous.current;
  }, [graph, facts, path, live, counts, issues, editing, settled]);
}

/** The whole graph if it can then be read, or else the part around the live node or the trigger. */
export function firstView(nodes: StepNode[], width: number, height: number, near?: string) {
  const focus =
    nodes.find(({ id }) => id === near) ??
    nodes.find(({ data }) => data.status) ??
    nodes.find(({ data }) => data.type === "trigger") ??
    nodes[0];
  if (!focus) return { x: 0, y: 0, zoom: 1 };
  const left = Math.min(...nodes.map(({ position }) => position.x));
  const right = Math.max(...nodes.map((node) => node.position.x + (node.width ?? 0)));
  const top = Math.min(...nodes.map(({ position }) => position.y));
  const bottom = Math.max(...nodes.map(({ position }) => position.y)) + NODE_HEIGHT;
  const whole = Math.min(
    1,
    (width - 2 * MARGIN) / (right - left),
    (height - 2 * MARGIN) / (bottom - top),
  );
  const zoom = whole >= LEGIBLE ? whole : 0.75;
  const offset = (room: number, low: number, high: number, centre: number) =>
    (high - low) * zoom <= room - 2 * MARGIN + 1
      ? (room - (low + high) * zoom) / 2
      : Math.max(
          room - MARGIN - high * zoom,
          Math.min(MARGIN - low * zoom, room / 2 - centre * zoom),
        );
  return {
    x: offset(width, left, right, focus.position.x + (focus.width ?? 0) / 2),
    y: offset(height, top, bottom, focus.position.y + NODE_HEIGHT / 2),
    zoom,
  };
}

type Props = ReactFlowProps<StepNode, RouteEdge> & Scene;

/** The surface that the viewer and the builder share. It needs a `ReactFlowProvider` above it. */
export function Diagram(props: Props) {
  const { setViewport } = useReactFlow();
  const width = useViewportStore((view) => view.width);
  const height = useViewportStore((view) => view.height);
  const [ready, setReady] = useState(false);
  const [shown, setShown] = useState(false);
  // The first view follows the surface's size, until the user takes over.
  const handled = useRef(false);
  const takeOver = () => {
    handled.current = true;
  };
  const frame = useEffectEvent((across: number, down: number) => {
    const selected = props.nodes.find((node) => node.selected)?.id;
    if (!shown || !handled.current)
      void setViewport(firstView(props.nodes, across, down, selected));
    setShown(true);
  });
  useEffect(() => {
    if (ready && width && height) frame(width, height);
  }, [ready, width, height]);
  return (
    <ReactFlow
      className="diagram"
      data-shown={shown}
      nodeTypes={NODE_TYPES}
      edgeTypes={EDGE_TYPES}
      minZoom={0.05}
      maxZoom={1.75}
      onlyRenderVisibleElements={props.nodes.length > MANY}
      edgesFocusable={false}
      deleteKeyCode={null}
      onInit={() => setReady(true)}
      onPointerDownCapture={takeOver}
      onDropCapture={takeOver}
      onWheelCapture={takeOver}
      onFocusCapture={takeOver}
      {...props}
    >
      <Background gap={16} />
      <Controls showInteractive={false} fitViewOptions={FIT} />
    </ReactFlow>
  );
}
