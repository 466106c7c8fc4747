import type { Schemas } from "../api/client";
import { Badge, StatusBadge } from "../ui";

interface Props {
  definition: Schemas["Definition"];
  shared?: boolean;
}

export function Standing({ definition, shared }: Props) {
  return (
    <>
      <StatusBadge status={definition.status} />
      {definition.paused && <StatusBadge status="paused" />}
      {shared && <Badge tone="info">Shared</Badge>}
    </>
  );
}
