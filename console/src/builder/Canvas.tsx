import {
  type Connection,
  type OnConnectEnd,
  type OnNodesChange,
  useReactFlow,
} from "@xyflow/react";
import { type Dispatch, type SetStateAction, useMemo, useState } from "react";
import { Diagram } from "../graph/Diagram";
import { NODE_HEIGHT, NODE_WIDTH } from "../graph/layout";
import type { Point } from "../graph/model";
import type { StepNode } from "../graph/scene";
import * as actions from "./actions";
import { remove } from "./edits";
import { DRAGGED_TYPE } from "./Palette";
import type { Edit } from "./useDraft";

const GRID: [number, number] = [8, 8];
const NONE = new Map<string, Point>();
// How far beside an edge a step may be let go, in pixels.
const REACH = [0, -12, 12, -24, 24];

function edgeNear(x: number, y: number): string | undefined {
  return REACH.flatMap((by) => [
    document.elementFromPoint(x + by, y),
    document.elementFromPoint(x, y + by),
  ])
    .map((element) => element?.closest<SVGElement>(".react-flow__edge")?.dataset.id)
    .find(Boolean);
}

interface Props {
  view: actions.View;
  editable: boolean;
  edit: Edit;
  selection: ReadonlySet<string>;
  onSelect: Dispatch<SetStateAction<ReadonlySet<string>>>;
  onDrop: (type: string, place: Point, edge?: string) => void;
  onDelete: () => void;
}

export function Canvas({ view, editable, edit, selection, onSelect, onDrop, onDelete }: Props) {
  const { scene } = view;
  const { screenToFlowPosition } = useReactFlow();
  // A drag lives here until it ends, so that its frames reach neither the document nor its history.
  const [dragged, setDragged] = useState(NONE);
  const marked = useMemo(() => {
    const mark = <T extends { id: string }>(item: T): T =>
      selection.has(item.id) ? { ...item, selected: true } : item;
    return { nodes: scene.nodes.map(mark), edges: scene.edges.map(mark) };
  }, [scene, selection]);
  const nodes = useMemo(
    () =>
      marked.nodes.map((node) => {
        const position = dragged.get(node.id);
        return position ? { ...node, position, dragging: true } : node;
      }),
    [marked, dragged],
  );

  // Handlers that changed with each frame would have React Flow render every edge again.
  const handlers = useMemo(() => {
    const select = (changes: { id: string; selected: boolean }[]) => {
      if (!changes.length) return;
      onSelect((old) => {
        const next = new Set(old);
        for (const { id, selected } of changes) next[selected ? "add" : "delete"](id);
        return next;
      });
    };
    const onNodesChange: OnNodesChange<StepNode> = (changes) => {
      select(changes.getByType("select"));
      const moves = changes.getByType("position");
      if (!moves.length) return;
      const places = new Map(
        moves.flatMap(({ id, position }) => (position ? [[id, position]] : [])),
      );
      if (moves.some((move) => move.dragging)) return setDragged(places);
      setDragged(NONE);
      edit((graph) => actions.move(graph, view, places));
    };
    const join = (
      { source, sourceHandle, target }: Omit<Connection, "targetHandle">,
      replaced?: { id: string; source: string; sourceHandle?: string | null },
    ) => {
      const moved =
        replaced && (replaced.source !== source || replaced.sourceHandle !== sourceHandle);
      edit((graph) =>
        actions.connect(
          moved ? remove(graph, new Set([replaced.id])) : graph,
          view,
          source,
          sourceHandle ?? "next",
          target,
        ),
      );
    };
    // An edge may be let go anywhere on a node, not only on its handle.
    const onConnectEnd: OnConnectEnd = (event, { isValid, fromHandle }) => {
      const pointer = "changedTouches" in event ? event.changedTouches[0] : event;
      if (isValid || !pointer || fromHandle?.type !== "source") return;
      const under = document
        .elementFromPoint(pointer.clientX, pointer.clientY)
        ?.closest<HTMLElement>(".react-flow__node");
      const target = view.scene.nodes.find(
        ({ id, data }) => id === under?.dataset.id && data.entry,
      )?.id;
      if (target && target !== fromHandle.nodeId)
        join({ source: fromHandle.nodeId, sourceHandle: fromHandle.id ?? null, target });
    };
    return {
      onNodesChange,
      onEdgesChange: (changes) => select(changes.getByType("select")),
      onConnect: (connection) => join(connection),
      onReconnect: (old, connection) => join(connection, old),
      onConnectEnd,
    } satisfies Partial<Parameters<typeof Diagram>[0]>;
  }, [view, edit, onSelect]);

  return (
    <Diagram
      aria-label="Canvas"
      tabIndex={-1}
      nodes={nodes}
      edges={marked.edges}
      nodesDraggable={editable}
      nodesConnectable={editable}
      edgesReconnectable={editable}
      snapToGrid
      snapGrid={GRID}
      panOnScroll
      zoomOnDoubleClick={false}
      {...handlers}
      onKeyDown={(event) => editable && ["Delete", "Backspace"].includes(event.key) && onDelete()}
      onDragOver={(event) =>
        event.dataTransfer.types.includes(DRAGGED_TYPE) && event.preventDefault()
      }
      onDrop={(event) => {
        const type = event.dataTransfer.getData(DRAGGED_TYPE);
        const { x, y } = screenToFlowPosition({ x: event.clientX, y: event.clientY });
        const place = { x: x - NODE_WIDTH / 2 + 4, y: y - NODE_HEIGHT / 2 + 4 };
        if (type) onDrop(type, place, edgeNear(event.clientX, event.clientY));
      }}
    />
  );
}
