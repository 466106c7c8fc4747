import { useInfiniteQuery } from "@tanstack/react-query";
import { Button } from "./Button";

interface Options<Item> {
  interval?: (items: Item[]) => number | false;
  enabled?: boolean;
}

/** A list that is fetched a page at a time. Its `data` has the items of all pages so far. */
export function usePages<Item>(
  queryKey: readonly unknown[],
  load: (cursor: string | undefined) => Promise<{ items: Item[]; next: string | null }>,
  { interval, enabled }: Options<Item> = {},
) {
  return useInfiniteQuery({
    queryKey,
    enabled,
    queryFn: ({ pageParam }) => load(pageParam),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next,
    select: ({ pages }) => pages.flatMap((page) => page.items),
    refetchInterval: ({ state }) =>
      interval?.(state.data?.pages.flatMap((page) => page.items) ?? []),
  });
}

interface MoreProps {
  pages: { hasNextPage: boolean; isFetchingNextPage: boolean; fetchNextPage: () => unknown };
}

export function More({ pages }: MoreProps) {
  if (!pages.hasNextPage) return null;
  return (
    <div className="card-footer row">
      <Button size="sm" busy={pages.isFetchingNextPage} onClick={() => pages.fetchNextPage()}>
        Show more
      </Button>
    </div>
  );
}
