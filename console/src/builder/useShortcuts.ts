import { useEffect } from "react";

const IN_TEXT_TOO = ["s", "k"];

/** Keys with Ctrl or Cmd; a capital stands for Shift. A text box keeps its own undo. */
export function useShortcuts(keys: Record<string, (() => void) | undefined>) {
  useEffect(() => {
    const press = (event: KeyboardEvent) => {
      if (
        !(event.ctrlKey || event.metaKey) ||
        event.altKey ||
        document.querySelector("dialog[open]")
      )
        return;
      const key = event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase();
      const typing = event.target instanceof Element && event.target.matches("input, textarea");
      if (!Object.hasOwn(keys, key) || (typing && !IN_TEXT_TOO.includes(key))) return;
      event.preventDefault();
      keys[key]?.();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  });
}
