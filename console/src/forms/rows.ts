import { useLayoutEffect, useRef, useState } from "react";

const CONTROLS = "input, select, textarea";

/**
 * Keys for rows that have no ids, so that a row keeps its half-typed text when another goes.
 * Focus moves into a new row, and from a removed one to the button that adds.
 */
export function useRows(count: number) {
  const [held, setHeld] = useState<number[]>([]);
  const keys = held.slice(0, count);
  while (keys.length < count) keys.push(Math.max(-1, ...keys) + 1);
  const box = useRef<HTMLDivElement>(null);
  const awaited = useRef<{ count: number; added: boolean }>(undefined);
  useLayoutEffect(() => {
    if (awaited.current?.count !== count) return;
    const target = awaited.current.added
      ? [...(box.current?.querySelectorAll(":scope > [data-row]") ?? [])]
          .at(-1)
          ?.querySelector(CONTROLS)
      : box.current?.querySelector(":scope > .sf-adds > button");
    awaited.current = undefined;
    (target as HTMLElement | null)?.focus();
  }, [count]);
  return {
    box,
    keys,
    added() {
      awaited.current = { count: count + 1, added: true };
    },
    removed(index: number) {
      awaited.current = { count: count - 1, added: false };
      setHeld(dropped(keys, index));
    },
    swapped(index: number, other: number) {
      setHeld(swapped(keys, index, other));
    },
  };
}

export function dropped<T>(items: T[], index: number): T[] {
  return items.filter((_, at) => at !== index);
}

export function replaced<T>(items: T[], index: number, item: T): T[] {
  return items.map((held, at) => (at === index ? item : held));
}

export function swapped<T>(items: T[], index: number, other: number): T[] {
  return replaced(replaced(items, index, items[other] as T), other, items[index] as T);
}
