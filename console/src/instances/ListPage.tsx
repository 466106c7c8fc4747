import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Activity, ChevronLeft, ChevronRight, SearchX } from "lucide-react";
import { useState } from "react";
import { useLocation, useNavigate, useSearchParams } from "react-router";
import { api, unwrap } from "../api/client";
import { type Filter, instancesLink } from "../app/links";
import {
  Button,
  Card,
  Empty,
  formatCount,
  LinkButton,
  Loaded,
  Page,
  PageHeader,
  plural,
  useCan,
} from "../ui";
import { BulkBar, type Selection } from "./BulkBar";
import { FilterBar } from "./FilterBar";
import { filterOf } from "./filters";
import { InstanceTable } from "./InstanceTable";

const REFRESH_MS = 5000;
const PAGE_SIZE = 25;

export default function ListPage() {
  const [params] = useSearchParams();
  const navigate = useNavigate();
  const can = useCan();
  const filter = filterOf(params);
  const cursor = params.get("cursor") ?? undefined;
  // Cursors only lead on, so the history entry remembers the pages before this one.
  const earlier: (string | undefined)[] = useLocation().state?.earlier ?? [];

  const [picked, setPicked] = useState<Selection & { view: string }>();
  const view = params.toString();
  const selection = picked?.view === view ? picked : { ids: [], all: false };
  // Or it would come back with its filter, over rows that have changed since.
  if (picked && picked.view !== view) setPicked(undefined);
  const select = (ids: string[], all = false) => setPicked({ ids, all, view });

  // Rows hold still while some are selected.
  const refetchInterval = selection.ids.length ? false : REFRESH_MS;
  const list = useQuery({
    queryKey: ["instances", "list", filter, cursor],
    queryFn: () =>
      unwrap(
        api.GET("/api/instances", { params: { query: { ...filter, cursor, limit: PAGE_SIZE } } }),
      ),
    placeholderData: keepPreviousData,
    refetchInterval,
  });
  const { data: total } = useQuery({
    queryKey: ["instances", "count", filter],
    queryFn: () => unwrap(api.GET("/api/instances/count", { params: { query: filter } })),
    refetchInterval,
  });

  const turn = (to: string | undefined, earlier: unknown[]) =>
    navigate(instancesLink({ ...filter, cursor: to } as Filter), { state: { earlier } });
  const filtered = Object.keys(filter).length > 0;
  return (
    <Page>
      <PageHeader title="Instances" description="Every run of every workflow, newest first." />
      <FilterBar filter={filter} onChange={(next) => navigate(instancesLink(next))} />
      <Loaded query={list}>
        {({ items, next }) => (
          <Card flush>
            {items.length ? (
              <>
                <InstanceTable
                  label="Instances"
                  instances={items}
                  selection={
                    can("operator") && !list.isPlaceholderData
                      ? { ids: selection.ids, onChange: select }
                      : undefined
                  }
                />
                <div className="card-footer row">
                  <span className="muted" role="status">
                    {total &&
                      (total.more
                        ? `More than ${formatCount(total.count)} instances`
                        : plural(total.count, "instance"))}
                  </span>
                  {(cursor || next) && (
                    <div className="row">
                      <Button
                        size="sm"
                        icon={ChevronLeft}
                        disabled={!cursor}
                        onClick={() => turn(earlier.at(-1), earlier.slice(0, -1))}
                      >
                        Newer
                      </Button>
                      <Button
                        size="sm"
                        disabled={!next}
                        onClick={() =>
                          list.isPlaceholderData || turn(next ?? undefined, [...earlier, cursor])
                        }
                      >
                        Older
                        <ChevronRight aria-hidden />
                      </Button>
                    </div>
                  )}
                </div>
              </>
            ) : filtered || cursor ? (
              <Empty
                icon={SearchX}
                title="No instance matches"
                action={<LinkButton to="/instances">Clear the filters</LinkButton>}
              >
                A search needs the whole id, key or subject id.
              </Empty>
            ) : (
              <Empty
                icon={Activity}
                title="Nothing has run yet"
                action={<LinkButton to="/definitions">Go to the definitions</LinkButton>}
              >
                Each start of a workflow will appear here.
              </Empty>
            )}
          </Card>
        )}
      </Loaded>
      <BulkBar
        filter={filter}
        selection={selection}
        matching={filtered && total && !total.more ? total.count : 0}
        onSelect={select}
      />
    </Page>
  );
}
