import { Ellipsis, type LucideIcon } from "lucide-react";
import { useId, useRef, useState } from "react";
import { Button, type ButtonProps } from "./Button";
import { classes } from "./classes";
import { rove } from "./roving";

export interface MenuItem {
  label: string;
  onSelect: () => void;
  icon?: LucideIcon;
  danger?: boolean;
  disabled?: boolean;
}

interface MenuProps extends ButtonProps {
  label: string;
  /** False entries are left out, and a menu without entries is not shown. */
  items: (MenuItem | false | null | undefined)[];
}

const GAP = 6;

function place(menu: HTMLElement, anchor: DOMRect) {
  const below = anchor.bottom + GAP;
  const top =
    below + menu.offsetHeight > innerHeight ? anchor.top - GAP - menu.offsetHeight : below;
  menu.style.top = `${Math.max(GAP, top)}px`;
  menu.style.left = `${Math.max(GAP, anchor.right - menu.offsetWidth)}px`;
}

export function Menu({ label, items, icon = Ellipsis, ...button }: MenuProps) {
  const id = useId();
  const opener = useRef<HTMLButtonElement>(null);
  const menu = useRef<HTMLDivElement>(null);
  const [open, setOpen] = useState(false);
  const entries = items.filter((item) => !!item);
  if (!entries.length) return null;
  return (
    <>
      <Button
        ref={opener}
        icon={icon}
        aria-label={label}
        aria-haspopup="menu"
        aria-expanded={open}
        popoverTarget={id}
        {...button}
        onClick={(event) => {
          event.preventDefault();
          if (!menu.current?.togglePopover()) return;
          place(menu.current, event.currentTarget.getBoundingClientRect());
          menu.current.querySelector<HTMLElement>("button:enabled")?.focus();
        }}
      />
      <div
        ref={menu}
        id={id}
        className="menu"
        role="menu"
        aria-label={label}
        popover="auto"
        onToggle={(event) => setOpen(event.newState === "open")}
        onKeyDown={(event) =>
          event.key === "Tab"
            ? event.currentTarget.hidePopover()
            : rove(event, "ArrowUp", "ArrowDown")
        }
      >
        {entries.map(({ label, icon: Icon, danger, disabled, onSelect }) => (
          <button
            key={label}
            type="button"
            role="menuitem"
            tabIndex={-1}
            disabled={disabled}
            className={classes("menu-item", danger && "menu-item-danger")}
            onClick={() => {
              menu.current?.hidePopover();
              opener.current?.focus();
              onSelect();
            }}
          >
            {Icon && <Icon aria-hidden />}
            {label}
          </button>
        ))}
      </div>
    </>
  );
}
