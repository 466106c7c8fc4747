import { useReactFlow, useReactFlowStoreApi } from "@xyflow/react";
import { useCallback, useEffect, useRef } from "react";
import { firstView } from "../graph/Diagram";
import { NODE_HEIGHT, NODE_WIDTH } from "../graph/layout";
import type { Scene } from "../graph/scene";

/** Moves the view, once the edit that asked for it has been drawn. */
export function useCamera(scene: Scene, arranged: boolean, selected: string | undefined) {
  const { setViewport, setCenter } = useReactFlow();
  const { viewportStore } = useReactFlowStoreApi();
  const wish = useRef<{ node?: string; partly?: boolean } | undefined>(undefined);
  const places = scene.nodes.map(({ position }) => `${position.x},${position.y}`).join();
  const drawn = useRef(places);

  useEffect(() => {
    const {
      width,
      height,
      transform: [left, top, zoom],
    } = viewportStore.getState();
    const [wished, rearranged] = [wish.current, arranged && drawn.current !== places];
    [wish.current, drawn.current] = [undefined, places];
    const node = scene.nodes.find(({ id }) => id === wished?.node);
    if (rearranged || (wished && !wished.node))
      void setViewport(firstView(scene.nodes, width, height, selected));
    else if (node) {
      const [x, y, wide] = [node.position.x, node.position.y, node.width ?? NODE_WIDTH];
      const across = x * zoom + left >= 0 && (x + wide) * zoom + left <= width;
      const down = y * zoom + top >= 0 && (y + NODE_HEIGHT) * zoom + top <= height;
      const peeks =
        (x + wide) * zoom + left > 0 &&
        x * zoom + left < width &&
        (y + NODE_HEIGHT) * zoom + top > 0 &&
        y * zoom + top < height;
      if (wished?.partly ? !peeks : !across || !down || zoom < 0.5)
        void setCenter(x + wide / 2, y + NODE_HEIGHT / 2, { zoom: Math.max(zoom, 0.75) });
    }
  });

  return {
    /** A node, or with none the whole graph. */
    show: useCallback((node?: string) => {
      wish.current = { node };
    }, []),
    /** Leaves the view as it is, unless none of the node can be seen. */
    glimpse: useCallback((node: string) => {
      wish.current = { node, partly: true };
    }, []),
    /** Where a node would stand in the middle of the view. */
    centre: useCallback(() => {
      const {
        width,
        height,
        transform: [left, top, zoom],
      } = viewportStore.getState();
      return {
        x: Math.round((width / 2 - left) / zoom - NODE_WIDTH / 2),
        y: Math.round((height / 2 - top) / zoom - NODE_HEIGHT / 2),
      };
    }, [viewportStore]),
  };
}
