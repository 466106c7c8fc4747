import { ScrollText } from "lucide-react";
import { api, unwrap } from "../api/client";
import { Card, Empty, humanize, Loaded, More, Table, Time, usePages } from "../ui";

export function Audit(about: { instance?: string; definition?: string; owner?: string | null }) {
  const pages = usePages(["audit", about], (cursor) =>
    unwrap(api.GET("/api/audit", { params: { query: { ...about, cursor } } })),
  );
  return (
    <Loaded query={pages}>
      {(entries) => (
        <Card flush>
          {entries.length ? (
            <Table label="Audit log">
              <thead>
                <tr>
                  <th>Action</th>
                  <th>By</th>
                  <th>Reason</th>
                  <th>When</th>
                </tr>
              </thead>
              <tbody>
                {entries.map((entry) => (
                  <tr key={entry.id}>
                    <td>
                      {humanize(entry.action.replace(".", " "))}
                      <span className="clamp muted small">
                        {Object.entries(entry.details)
                          .filter(([, value]) => value !== null)
                          .map(
                            ([name, value]) =>
                              `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
                          )
                          .join(", ")}
                      </span>
                    </td>
                    <td>{entry.user ?? "–"}</td>
                    <td>{entry.reason ?? "–"}</td>
                    <td className="muted">
                      <Time value={entry.at} />
                    </td>
                  </tr>
                ))}
              </tbody>
            </Table>
          ) : (
            <Empty icon={ScrollText} title="Nothing was done by hand">
              Repairs and other changes are listed here, with who made them and why.
            </Empty>
          )}
          <More pages={pages} />
        </Card>
      )}
    </Loaded>
  );
}
