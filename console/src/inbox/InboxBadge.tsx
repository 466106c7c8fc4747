import { useInboxCounts } from "./counts";
import "./badge.css";

/** How much is waiting, for the navigation. */
export function InboxBadge() {
  const { data } = useInboxCounts();
  const count = data ? data.approvals + data.forms + data.notifications : 0;
  if (!count) return null;
  return (
    <span className="inbox-badge">
      {count > 99 ? "99+" : count}
      <span className="sr-only"> waiting</span>
    </span>
  );
}
