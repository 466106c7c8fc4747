import type { Schemas } from "../api/client";
import { StatusBadge } from "../ui";

export function Standing({ definition }: { definition: Schemas["Definition"] }) {
  return (
    <>
      <StatusBadge status={definition.status} />
      {definition.paused && <StatusBadge status="paused" />}
    </>
  );
}
