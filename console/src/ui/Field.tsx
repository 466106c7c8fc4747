import { type ComponentProps, createContext, type ReactNode, use, useId } from "react";
import { classes } from "./classes";

const Control = createContext<{ id?: string; "aria-describedby"?: string; "aria-invalid"?: true }>(
  {},
);

interface FieldProps {
  label: ReactNode;
  hint?: ReactNode;
  error?: ReactNode;
  className?: string;
  children: ReactNode;
}

/** Labels and describes the one Input, Select or Textarea inside it. */
export function Field({ label, hint, error, className, children }: FieldProps) {
  const id = useId();
  const note = error || hint;
  const noteId = note ? `${id}-note` : undefined;
  return (
    <div className={classes("field", className)}>
      <label className="field-label" htmlFor={id}>
        {label}
      </label>
      <Control value={{ id, "aria-describedby": noteId, "aria-invalid": error ? true : undefined }}>
        {children}
      </Control>
      {note && (
        <p id={noteId} className={error ? "field-error" : "field-hint"}>
          {note}
        </p>
      )}
    </div>
  );
}

export function Input({ className, ...rest }: ComponentProps<"input">) {
  return <input className={classes("input", className)} {...use(Control)} {...rest} />;
}

export function Select({ className, ...rest }: ComponentProps<"select">) {
  return <select className={classes("input", className)} {...use(Control)} {...rest} />;
}

export function Textarea({ className, ...rest }: ComponentProps<"textarea">) {
  return <textarea rows={3} className={classes("input", className)} {...use(Control)} {...rest} />;
}

export function Checkbox({ label, ...rest }: ComponentProps<"input"> & { label: ReactNode }) {
  return (
    <label className="checkbox">
      <input type="checkbox" {...rest} />
      {label}
    </label>
  );
}
