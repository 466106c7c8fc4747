import type { LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";
import { Link, type LinkProps } from "react-router";
import { classes } from "./classes";

interface Look {
  variant?: "primary" | "secondary" | "danger" | "ghost";
  size?: "sm" | "md";
  icon?: LucideIcon;
}

export type ButtonProps = Look & ComponentProps<"button"> & { busy?: boolean };

const look = ({ variant = "secondary", size = "md" }: Look) =>
  `button button-${variant} button-${size}`;

/** A button with only an icon needs an `aria-label`. A busy one ignores clicks but keeps the focus. */
export function Button({
  variant,
  size,
  icon: Icon,
  busy,
  className,
  children,
  onClick,
  ...rest
}: ButtonProps) {
  return (
    <button
      type="button"
      title={children ? undefined : rest["aria-label"]}
      aria-disabled={busy || undefined}
      className={classes(look({ variant, size }), !children && "button-icon", className)}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {busy ? <span className="spinner" /> : Icon && <Icon aria-hidden />}
      {children}
    </button>
  );
}

export function LinkButton({
  variant,
  size,
  icon: Icon,
  className,
  children,
  ...rest
}: Look & LinkProps) {
  return (
    <Link className={classes(look({ variant, size }), className)} {...rest}>
      {Icon && <Icon aria-hidden />}
      {children}
    </Link>
  );
}
