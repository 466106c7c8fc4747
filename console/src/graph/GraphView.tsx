import { ReactFlowProvider } from "@xyflow/react";
import { useMemo } from "react";
import { Diagram, useScene } from "./Diagram";
import { useFacts } from "./facts";
import type { Graph } from "./model";
import type { Marks } from "./scene";

interface Props extends Omit<Marks, "issues"> {
  graph: Graph;
  selected?: string | null | undefined;
  onSelect?: ((node: string | null) => void) | undefined;
}

const LABELS = {
  "node.a11yDescription.default": "Press Enter to select this step, and Escape to let it go.",
};

/** A graph to look at. It fills its parent, which should have a height. */
export function GraphView({ graph, selected, onSelect, ...marks }: Props) {
  const { facts, settled } = useFacts(graph.nodes);
  const scene = useScene(graph, facts, marks, false, settled);
  const nodes = useMemo(
    () => scene.nodes.map((node) => (node.id === selected ? { ...node, selected: true } : node)),
    [scene, selected],
  );
  return (
    <div className="graph-view" aria-busy={!settled}>
      {settled && (
        <ReactFlowProvider>
          <Diagram
            aria-label="Graph"
            ariaLabelConfig={LABELS}
            nodes={nodes}
            edges={scene.edges}
            nodesDraggable={false}
            nodesConnectable={false}
            elementsSelectable={Boolean(onSelect)}
            zoomOnScroll={false}
            preventScrolling={false}
            selectionKeyCode={null}
            multiSelectionKeyCode={null}
            onNodesChange={(changes) => {
              const picks = changes.getByType("select");
              if (picks.length) onSelect?.(picks.find((pick) => pick.selected)?.id ?? null);
            }}
          />
        </ReactFlowProvider>
      )}
    </div>
  );
}
