import { type KeyboardEvent, type Ref, useState } from "react";
import type { StepType } from "../graph/model";
import { TypeIcon } from "../graph/TypeIcon";
import { Input } from "../ui";

export const DRAGGED_TYPE = "application/x-stepwell-type";

const GROUPS: Record<StepType["group"], string> = {
  ends: "Start and end",
  logic: "Logic",
  people: "People",
  time: "Waiting",
  action: "Actions",
  host: "Your application",
};

interface Props {
  types: StepType[];
  hasTrigger: boolean;
  onAdd: (type: string) => void;
  search: Ref<HTMLInputElement>;
}

/** The arrow keys lead from the search box through the entries, so that Tab can pass them by. */
function rove(event: KeyboardEvent<HTMLElement>) {
  const way = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!way) return;
  event.preventDefault();
  const stops = [...event.currentTarget.querySelectorAll<HTMLElement>("input, button:enabled")];
  stops[stops.indexOf(event.target as HTMLElement) + way]?.focus();
}

export function Palette({ types, hasTrigger, onAdd, search }: Props) {
  const [text, setText] = useState("");
  const sought = text.trim().toLowerCase();
  const offered = types.filter(({ key }) => key !== "trigger" || !hasTrigger);
  const matching = (words: (type: StepType) => string) =>
    offered.filter((type) => words(type).toLowerCase().includes(sought));
  const named = matching(({ label, key }) => `${label} ${key}`);
  const found = named.length ? named : matching(({ description }) => description);
  const groups = Object.entries(GROUPS)
    .map(([group, title]) => ({
      title,
      members: found.filter((type) => type.group === group),
    }))
    .filter(({ members }) => members.length);
  const first = groups.flatMap(({ members }) => members).find((type) => type.available);
  const add = (type: string) => {
    setText("");
    onAdd(type);
  };
  return (
    <section className="palette" aria-label="Palette" onKeyDown={rove}>
      <Input
        ref={search}
        type="search"
        aria-label="Add a step"
        aria-keyshortcuts="Control+K"
        placeholder="Add a step…"
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || !sought || !first) return;
          event.preventDefault();
          add(first.key);
        }}
      />
      <div className="palette-list">
        {groups.map(({ title, members }) => (
          <div key={title} className="palette-group">
            <h2>{title}</h2>
            {members.map((type) => (
              <button
                key={type.key}
                type="button"
                tabIndex={type === first ? 0 : -1}
                data-first={(sought && type === first) || undefined}
                title={
                  type.available
                    ? type.description
                    : `The application has registered no ${type.missing_adapter}.`
                }
                disabled={!type.available}
                draggable={type.available}
                onDragStart={(event) => event.dataTransfer.setData(DRAGGED_TYPE, type.key)}
                onClick={() => add(type.key)}
              >
                <TypeIcon of={type} />
                <span>{type.label}</span>
              </button>
            ))}
          </div>
        ))}
        {!found.length && <p className="muted">No step matches.</p>}
      </div>
    </section>
  );
}
