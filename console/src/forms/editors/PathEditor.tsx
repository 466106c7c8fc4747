import { useState } from "react";
import { Field } from "../frames";
import { Choice, TextInput } from "../inputs";
import { JsonPart } from "../scalars";
import type { Editor, PartProps } from "../schema";
import { joinPath, type Path, splitPath } from "./paths";
import { useScope } from "./scope";

const OTHER = "other";

interface PathProps {
  value: string;
  onChange: (path: string) => void;
  name?: string;
  only?: (path: Path) => boolean;
  unset?: string;
}

/** One of the paths that exist here, a key inside one, or any text. */
export function PathInput({ value, onChange, name, only, unset }: PathProps) {
  const paths = useScope().paths.filter((path) => only?.(path) ?? true);
  // The text last typed by hand. It stays in its box even when it comes to match a listed path.
  const [typed, setTyped] = useState<string>();
  const { base, key } = splitPath(value, typed === value ? [] : paths);
  const free = !base && (value !== "" || typed === value);
  return (
    <div className="sf-field">
      <Choice
        name={name}
        unset={unset}
        value={free ? OTHER : base?.path}
        options={[
          ...paths.map(({ path, label, group }) => ({ value: path, label, group })),
          { value: OTHER, label: "Type a path…", group: "Other" },
        ]}
        onChange={(path) => {
          setTyped(path === OTHER ? value : undefined);
          if (path !== OTHER) onChange(String(path ?? ""));
        }}
      />
      {(free || base?.keys) && (
        <TextInput
          name={free ? "Path" : `Key in ${base?.label}`}
          placeholder={free ? "subject.total" : "Key inside it, such as id"}
          suggestions={base?.keys?.map((each) => ({ value: each }))}
          value={key || undefined}
          onChange={(text) => {
            const path = joinPath(base, String(text ?? ""));
            if (free) setTyped(path);
            onChange(path);
          }}
        />
      )}
    </div>
  );
}

export function pathEditor(only?: (path: Path) => boolean, unset?: string): Editor {
  return function PathEditor(props: PartProps) {
    const { value = "", onChange } = props;
    if (typeof value !== "string") return <JsonPart {...props} />;
    return (
      <Field {...props}>
        <PathInput
          value={value}
          only={only}
          unset={unset}
          onChange={(path) => onChange(path || undefined)}
        />
      </Field>
    );
  };
}

export const PathEditor = pathEditor();
