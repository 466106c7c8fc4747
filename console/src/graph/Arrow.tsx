import { BaseEdge, type EdgeProps } from "@xyflow/react";
import { memo } from "react";
import { corners, svgPath } from "./routes";
import type { RouteEdge } from "./scene";

export const Arrow = memo(function Arrow(edge: EdgeProps<RouteEdge>) {
  const { sourceX, sourceY, targetX: x, targetY: y, data } = edge;
  if (!data) return null;
  return (
    <g className="arrow" data-tone={data.tone} data-outcome={edge.sourceHandleId}>
      {data.problems.length > 0 && <title>{data.problems.join("\n")}</title>}
      <BaseEdge
        path={svgPath(corners({ x: sourceX, y: sourceY }, { x, y }, data.route))}
        interactionWidth={14}
      />
      <path className="arrow-head" d={`M${x - 5} ${y - 5}h10l-5 9z`} />
    </g>
  );
});
