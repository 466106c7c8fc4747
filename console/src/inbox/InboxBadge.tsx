import { useInboxCounts } from "./counts";
import "./badge.css";

/** How many requests are waiting, or else a dot for unread notifications. */
export function InboxBadge() {
  const { data } = useInboxCounts();
  const count = data ? data.approvals + data.forms : 0;
  if (!count && !data?.notifications) return null;
  if (!count) {
    return (
      <span className="inbox-badge inbox-badge-dot">
        <span className="sr-only"> has unread notifications</span>
      </span>
    );
  }
  return (
    <span className="inbox-badge">
      {count > 99 ? "99+" : count}
      <span className="sr-only"> waiting</span>
    </span>
  );
}
