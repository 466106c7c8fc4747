import type { Filter } from "../app/links";
import { wallTime } from "../ui/format";

export const STATUSES = ["running", "waiting", "failed", "completed", "cancelled"] as const;

export const FILTER_NAMES = {
  search: "Search",
  status: "Status",
  definition: "Definition",
  version: "Version",
  node: "Step",
  failure: "Failure code",
  subject_type: "Subject type",
  subject_id: "Subject id",
  owner: "Owner",
  key: "Key",
  parent: "Parent",
  since: "Started from",
  until: "Started before",
  ended_since: "Ended from",
  ended_until: "Ended before",
  paused: "Paused",
  overdue: "Overdue",
} satisfies Record<keyof Filter, string>;

export const TIMES = ["since", "until", "ended_since", "ended_until"] as const;

export type FilterName = keyof typeof FILTER_NAMES;

/** The values stay text. The server reads them, and says what is wrong with one. */
export const filterOf = (params: URLSearchParams) =>
  Object.fromEntries(
    [...params].filter(([name, value]) => value && Object.hasOwn(FILTER_NAMES, name)),
  ) as Filter;

/** Takes a filter away, with those that mean nothing without it. */
export function without(filter: Filter, name: FilterName): Filter {
  const bound: Partial<Record<FilterName, FilterName>> = {
    definition: "version",
    subject_type: "subject_id",
    subject_id: "subject_type",
  };
  return Object.fromEntries(
    Object.entries(filter).filter(([each]) => each !== name && each !== bound[name]),
  );
}

/** An instant as a datetime-local input has it. */
export function localTime(instant: string | null | undefined) {
  return wallTime(instant ?? "").slice(0, 16);
}
