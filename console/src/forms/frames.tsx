import { ChevronRight, type LucideIcon, Plus } from "lucide-react";
import { createContext, type ReactNode, useContext, useId, useState } from "react";
import { classes } from "../ui/classes";
import { Messages, useFaults, useFaultWithin } from "./faults";
import type { PartProps } from "./schema";

type FrameProps = Pick<PartProps, "label" | "required" | "bare" | "action"> &
  Partial<Pick<PartProps, "pointer" | "hint">> & { children: ReactNode };

interface Described {
  id?: string;
  "aria-describedby"?: string;
  "aria-invalid"?: boolean;
  "aria-required"?: boolean;
}

const Control = createContext<Described>({});

/** What ties a control to its field. A further control of the field has a name of its own. */
export function useControl(name?: string): Described & { "aria-label"?: string } {
  const described = useContext(Control);
  return name ? { "aria-label": name } : described;
}

/** A label, a control, its help and its faults. */
export function Field(props: FrameProps & { check?: boolean }) {
  const { label, hint, required, bare, action, check, children } = props;
  const id = useId();
  const faults = useFaults(props.pointer);
  const help = bare ? undefined : hint?.help;
  const described = {
    id,
    "aria-describedby":
      [help && `${id}help`, faults.length && `${id}faults`].filter(Boolean).join(" ") || undefined,
    "aria-invalid": faults.some((fault) => !fault.warning) || undefined,
    "aria-required": (required && !check) || undefined,
  };
  const control = <Control value={described}>{children}</Control>;
  return (
    <div className="sf-field">
      <div className={bare && !check ? "sr-only" : "sf-head"}>
        {check && control}
        <label
          htmlFor={id}
          className={required && !check ? "field-label sf-required" : "field-label"}
        >
          {label}
        </label>
        {action}
      </div>
      {!check && control}
      {help && (
        <p id={`${id}help`} className="field-hint">
          {help}
        </p>
      )}
      <Messages id={`${id}faults`} faults={faults} />
    </div>
  );
}

/** Several controls under one name. */
export function Group(props: FrameProps & { inset?: boolean; absent?: boolean }) {
  const { label, hint, required, bare, action, inset, absent, children } = props;
  const faults = useFaults(label ? props.pointer : undefined);
  const look = classes("sf-stack", inset && label && !bare && "sf-inset", absent && "sf-absent");
  const body = <div className={look}>{children}</div>;
  if (!label) return body;
  return (
    <fieldset className="sf-field" aria-label={label}>
      {!bare && (
        <div className="sf-head">
          <span className={required ? "field-label sf-required" : "field-label"}>{label}</span>
          {action}
        </div>
      )}
      {!bare && hint?.help && <p className="field-hint">{hint.help}</p>}
      {body}
      <Messages faults={faults} />
    </fieldset>
  );
}

interface FoldProps {
  title: string;
  /** The places inside it. A fault in one of them opens it. */
  pointers: string[];
  used: boolean;
  children: ReactNode;
}

export function Fold({ title, pointers, used, children }: FoldProps) {
  const faulty = useFaultWithin(pointers);
  const [open, setOpen] = useState(used || faulty);
  const [wasFaulty, setWasFaulty] = useState(faulty);
  if (faulty !== wasFaulty) {
    setWasFaulty(faulty);
    if (faulty) setOpen(true);
  }
  return (
    <div className="sf-fold">
      <button type="button" aria-expanded={open} onClick={() => setOpen(!open)}>
        <ChevronRight aria-hidden />
        {title}
      </button>
      {open && <div className="sf-stack">{children}</div>}
    </div>
  );
}

interface ToolProps {
  label: string;
  onClick: () => void;
  disabled?: boolean;
}

/** `focused` is for a switch that is drawn anew by what it switches. */
export function Tool(props: ToolProps & { icon: LucideIcon; focused?: boolean }) {
  const { icon: Icon, label, focused, ...rest } = props;
  return (
    <button
      type="button"
      className="sf-tool"
      aria-label={label}
      title={label}
      // biome-ignore lint/a11y/noAutofocus: it gives back the focus that the button had
      autoFocus={focused}
      {...rest}
    >
      <Icon aria-hidden />
    </button>
  );
}

export function Add({ label, ...rest }: ToolProps) {
  return (
    <button type="button" className="sf-add" {...rest}>
      <Plus aria-hidden />
      {label}
    </button>
  );
}
