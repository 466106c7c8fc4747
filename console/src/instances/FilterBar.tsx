import { ListFilter, Search, X } from "lucide-react";
import { useEffect, useState } from "react";
import type { Filter } from "../app/links";
import { useChoices, useDefinitions } from "../definitions/queries";
import { Button, Checkbox, Field, FormDialog, humanize, Input, Select, Time, useMe } from "../ui";
import { FILTER_NAMES, type FilterName, localTime, STATUSES, TIMES, without } from "./filters";

interface Props {
  filter: Filter;
  onChange: (filter: Filter) => void;
}

const IN_THE_BAR = ["search", "status", "definition"];

function Value({ name, value }: { name: FilterName; value: string }) {
  if (name === "paused" || name === "overdue") return null;
  return TIMES.some((each) => each === name) ? (
    <>
      {" "}
      <Time value={value} absolute />
    </>
  ) : (
    `: ${value}`
  );
}

export function FilterBar({ filter, onChange }: Props) {
  const [search, setSearch] = useState("");
  const [more, setMore] = useState(false);
  useEffect(() => setSearch(filter.search ?? ""), [filter.search]);
  const definitions = useDefinitions(filter.owner ?? undefined).data ?? [];
  // An owner also runs app-wide definitions, which its own list lacks.
  const runnable = useChoices(filter.owner ?? undefined).data?.definitions ?? [];
  const keys = new Set([
    ...runnable,
    ...definitions.map((each) => each.key),
    ...(filter.definition ? [filter.definition] : []),
  ]);
  const chips = (Object.keys(filter) as FilterName[]).filter((name) => !IN_THE_BAR.includes(name));
  return (
    <search className="filters row">
      <form
        className="filters-search"
        onSubmit={(event) => {
          event.preventDefault();
          onChange({ ...filter, search: search.trim() });
        }}
      >
        <Search aria-hidden />
        <Input
          type="search"
          aria-label="Search"
          placeholder="Find by id, key or subject id"
          value={search}
          onChange={({ target }) => {
            setSearch(target.value);
            if (!target.value && filter.search) onChange(without(filter, "search"));
          }}
        />
      </form>
      <Select
        aria-label="Status"
        value={filter.status ?? ""}
        onChange={({ target }) => onChange({ ...filter, status: target.value as Filter["status"] })}
      >
        <option value="">Any status</option>
        {STATUSES.map((status) => (
          <option key={status} value={status}>
            {humanize(status)}
          </option>
        ))}
      </Select>
      <Select
        aria-label="Definition"
        value={filter.definition ?? ""}
        onChange={({ target }) =>
          onChange({ ...without(filter, "definition"), definition: target.value })
        }
      >
        <option value="">Any definition</option>
        {[...keys].sort().map((key) => (
          <option key={key}>{key}</option>
        ))}
      </Select>
      <Button icon={ListFilter} onClick={() => setMore(true)}>
        Filters
      </Button>
      {chips.length > 0 && (
        <div className="filters-chips row">
          {chips.map((name) => (
            <Button
              key={name}
              size="sm"
              className="chip"
              onClick={() => onChange(without(filter, name))}
            >
              <span className="sr-only">Remove the filter </span>
              <span>
                {FILTER_NAMES[name]}
                <Value name={name} value={String(filter[name])} />
              </span>
              <X aria-hidden />
            </Button>
          ))}
        </div>
      )}
      {more && <MoreFilters filter={filter} onChange={onChange} onClose={() => setMore(false)} />}
    </search>
  );
}

function MoreFilters({ filter, onChange, onClose }: Props & { onClose: () => void }) {
  const [draft, setDraft] = useState(filter);
  const { owner } = useMe();
  const set = (name: FilterName, value: unknown) => setDraft({ ...draft, [name]: value });
  const text = (name: FilterName, more?: object) => (
    <Field label={FILTER_NAMES[name]}>
      <Input
        value={String(draft[name] ?? "")}
        onChange={({ target }) => set(name, target.value)}
        {...more}
      />
    </Field>
  );
  const time = (name: (typeof TIMES)[number]) => (
    <Field label={FILTER_NAMES[name]}>
      <Input
        type="datetime-local"
        max="2999-12-31T23:59"
        defaultValue={localTime(draft[name])}
        onChange={({ target }) => set(name, new Date(target.value).toJSON())}
      />
    </Field>
  );
  const apply = () => {
    onChange(draft);
    onClose();
  };
  return (
    <FormDialog
      title="Filters"
      submit="Apply"
      action={{ mutate: apply, isPending: false, error: null }}
      onClose={onClose}
    >
      <div className="pairs">
        {text("node")}
        {text("failure")}
        {text("subject_type", { required: !!draft.subject_id })}
        {text("subject_id", { required: !!draft.subject_type })}
        {time("since")}
        {time("until")}
        {time("ended_since")}
        {time("ended_until")}
        {draft.definition && text("version", { type: "number", min: 1 })}
        {!owner && text("owner")}
      </div>
      <Checkbox
        label="Only paused instances"
        checked={!!draft.paused}
        onChange={({ target }) => set("paused", target.checked)}
      />
      <Checkbox
        label="Only overdue instances"
        checked={!!draft.overdue}
        onChange={({ target }) => set("overdue", target.checked)}
      />
    </FormDialog>
  );
}
