import { useQuery } from "@tanstack/react-query";
import { Activity } from "lucide-react";
import { Link } from "react-router";
import { api, unwrap } from "../api/client";
import { instancesLink } from "../app/links";
import { InstanceTable } from "../instances/InstanceTable";
import { Card, Empty, Loaded } from "../ui";

export function Latest({ definition, owner }: { definition: string; owner: string | undefined }) {
  const filter = { definition, owner };
  const query = useQuery({
    queryKey: ["instances", "latest", filter],
    queryFn: () =>
      unwrap(api.GET("/api/instances", { params: { query: { ...filter, limit: 8 } } })),
    refetchInterval: 10_000,
  });
  return (
    <Loaded query={query}>
      {({ items }) => (
        <Card flush>
          {items.length ? (
            <>
              <InstanceTable label="Latest instances" instances={items} />
              <div className="card-footer">
                <Link to={instancesLink(filter)}>All its instances</Link>
              </div>
            </>
          ) : (
            <Empty icon={Activity} title="It has not run yet" />
          )}
        </Card>
      )}
    </Loaded>
  );
}
