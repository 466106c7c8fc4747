import { X } from "lucide-react";
import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { Button, type ButtonProps } from "./Button";
import { classes } from "./classes";
import { Problem } from "./States";

interface DialogProps {
  title: string;
  onClose: () => void;
  footer?: ReactNode;
  wide?: boolean;
  children: ReactNode;
}

/** A modal dialog, open for as long as it is rendered. */
export function Dialog({ title, onClose, footer, wide, children }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("input, select, textarea")?.focus();
    // Closing before it leaves the page hands the focus back.
    return () => {
      dialog?.close();
      // What opened it may be gone by now.
      if (document.activeElement === document.body || dialog?.contains(document.activeElement))
        document.querySelector("main")?.focus({ preventScroll: true });
    };
  }, []);
  return (
    <dialog
      ref={ref}
      className={classes("dialog", wide && "dialog-wide")}
      aria-labelledby={id}
      onClose={(event) => event.target === ref.current && !ref.current.open && onClose()}
    >
      <div className="dialog-header">
        <h2 id={id}>{title}</h2>
        <Button variant="ghost" size="sm" icon={X} aria-label="Close" onClick={onClose} />
      </div>
      <div className="dialog-body stack">{children}</div>
      {footer && <div className="dialog-footer row">{footer}</div>}
    </dialog>
  );
}

interface FormDialogProps extends Omit<DialogProps, "footer"> {
  submit: string;
  variant?: ButtonProps["variant"];
  disabled?: boolean;
  /** A TanStack mutation, whose progress and error the dialog shows. */
  action: { mutate: () => void; isPending: boolean; error: unknown };
}

export function FormDialog({
  submit,
  variant = "primary",
  disabled,
  action,
  children,
  ...dialog
}: FormDialogProps) {
  const form = useId();
  return (
    <Dialog
      {...dialog}
      footer={
        <>
          <Button onClick={dialog.onClose}>Back</Button>
          <Button
            type="submit"
            form={form}
            variant={variant}
            busy={action.isPending}
            disabled={disabled}
          >
            {submit}
          </Button>
        </>
      }
    >
      <form
        id={form}
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          action.mutate();
        }}
      >
        {children}
      </form>
      {!!action.error && <Problem error={action.error} />}
    </Dialog>
  );
}
