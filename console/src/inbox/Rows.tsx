import type { UseInfiniteQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { NavLink } from "react-router";
import { Button, Card, Loaded } from "../ui";
import type { Kind } from "./counts";

interface RowsProps<Item> {
  kind: Kind;
  query: UseInfiniteQueryResult<Item[]>;
  empty: ReactNode;
  children: (item: Item) => ReactNode;
}

export function Rows<Item extends { id: string }>({
  kind,
  query,
  empty,
  children,
}: RowsProps<Item>) {
  return (
    <Loaded query={query}>
      {(items) => (
        <>
          <Card flush>
            {items.length ? (
              <ul className="inbox-rows" aria-label={`Your ${kind}`}>
                {items.map((item) => (
                  <li key={item.id}>
                    <NavLink className="inbox-row" to={`/inbox/${kind}/${item.id}`}>
                      {children(item)}
                    </NavLink>
                  </li>
                ))}
              </ul>
            ) : (
              empty
            )}
          </Card>
          {query.hasNextPage && (
            <Button busy={query.isFetchingNextPage} onClick={() => query.fetchNextPage()}>
              Show more
            </Button>
          )}
        </>
      )}
    </Loaded>
  );
}
