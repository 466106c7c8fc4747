import { useState } from "react";

/** A header by which a dialog that is sent again, after its reply was lost, acts only once. */
export function useOnce() {
  // randomUUID exists only on secure origins.
  const [key] = useState(() => crypto.getRandomValues(new Uint32Array(4)).join("-"));
  return { "Idempotency-Key": `console-${key}` };
}
