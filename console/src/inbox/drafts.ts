import { useState } from "react";
import { useMe } from "../ui";

// In memory only, since a form may hold what must not stay on a shared device.
const drafts = new Map<string, unknown>();

/** State that outlives a look at another item or page. */
export function useDraft<Value>(id: string, first: Value) {
  const key = JSON.stringify([useMe().user, id]);
  const [value, setValue] = useState(() => (drafts.has(key) ? (drafts.get(key) as Value) : first));
  const change = (next: Value) => {
    drafts.set(key, next);
    setValue(next);
  };
  return [value, change] as const;
}
