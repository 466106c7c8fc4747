import type { KeyboardEvent } from "react";

/** Moves the focus among the buttons of a tab list or menu, and returns the one that took it. */
export function rove(event: KeyboardEvent<HTMLElement>, back: string, forward: string) {
  const buttons = [...event.currentTarget.querySelectorAll<HTMLElement>("button:enabled")];
  const at = buttons.indexOf(event.target as HTMLElement);
  const to = { [back]: at - 1, [forward]: at + 1, Home: 0, End: -1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  const button = buttons.at(to % buttons.length);
  button?.focus();
  return button;
}
