import { X } from "lucide-react";
import { useSyncExternalStore } from "react";
import type { Tone } from "./Badge";
import { Button } from "./Button";

const SHOWN_MS = 5000;
const listeners = new Set<() => void>();
let shown: { id: number; text: string; tone: Tone }[] = [];
let lastId = 0;

function show(toasts: typeof shown) {
  shown = toasts;
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

const dismiss = (id: number) => show(shown.filter((other) => other.id !== id));

/** Announces a result. One with the tone "danger" stays until it is dismissed. */
export function toast(text: string, tone: Tone = "success") {
  const id = ++lastId;
  show([...shown.slice(-2), { id, text, tone }]);
  if (tone !== "danger") setTimeout(() => dismiss(id), SHOWN_MS);
}

export function Toasts() {
  const toasts = useSyncExternalStore(subscribe, () => shown);
  return (
    <div className="toasts" aria-live="polite">
      {toasts.map(({ id, text, tone }) => (
        <div key={id} className={`toast tone-${tone}`}>
          <span className="dot" />
          <span>{text}</span>
          <Button
            variant="ghost"
            size="sm"
            icon={X}
            aria-label="Dismiss"
            onClick={() => dismiss(id)}
          />
        </div>
      ))}
    </div>
  );
}
