import { ArrowRight, Bell, CheckCheck } from "lucide-react";
import { useEffect } from "react";
import { Button, Card, classes, Empty, LinkButton, Loaded, Problem, Time } from "../ui";
import { useInboxCounts } from "./counts";
import { markAllRead, markRead, type Notification, useAnswer, useNotifications } from "./queries";
import { Rows } from "./Rows";
import { Sheet } from "./Sheet";

export function NotificationList() {
  const unread = useInboxCounts().data?.notifications;
  const marking = useAnswer<void>(markAllRead);
  return (
    <>
      {!!unread && (
        <Button icon={CheckCheck} busy={marking.isPending} onClick={() => marking.send()}>
          Mark all as read
        </Button>
      )}
      {marking.error && <Problem error={marking.error} />}
      <Rows
        kind="notifications"
        query={useNotifications()}
        empty={
          <Empty icon={Bell} title="No notifications">
            What workflows tell you appears here.
          </Empty>
        }
      >
        {({ title, body, read_at, created_at }) => (
          <>
            <span className={classes("inbox-clamp", !read_at && "inbox-unread")}>{title}</span>
            <span className="inbox-clamp muted">{body.split("\n", 1)[0]}</span>
            <span className="inbox-row-foot muted small">
              <Time value={created_at} />
              {!read_at && <span className="badge tone-accent">Unread</span>}
            </span>
          </>
        )}
      </Rows>
    </>
  );
}

export function NotificationPane({ id }: { id: string }) {
  const query = useNotifications();
  const all = query.data ?? [];
  const found = all.find((each) => each.id === id);
  const next = all.find((each) => !each.read_at && each.id !== id);
  // Ids fall from page to page, so one below the last may be on a later page.
  const further = query.hasNextPage && id < (all.at(-1)?.id ?? "");
  const { fetchNextPage, isFetching, isError } = query;
  useEffect(() => {
    if (further && !isFetching && !isError) fetchNextPage();
  }, [further, isFetching, isError, fetchNextPage]);
  if (found) return <Reading notification={found} next={next} />;
  return (
    <Loaded query={{ ...query, data: further ? undefined : query.data }}>
      {() => (
        <Card>
          <Empty icon={Bell} title="No such notification">
            It is someone else's, or was deleted with its instance.
          </Empty>
        </Card>
      )}
    </Loaded>
  );
}

function Reading({ notification, next }: { notification: Notification; next?: Notification }) {
  const { id, title, body, sender, read_at, created_at } = notification;
  const { mutate, error } = useAnswer(markRead);
  useEffect(() => {
    if (!read_at) mutate(id);
  }, [id, read_at, mutate]);
  const [to, what] = target(notification);
  return (
    <Sheet
      title={title}
      about={
        <span>
          {sender && `From ${sender} · `}
          <Time absolute value={created_at} />
        </span>
      }
      bar={
        <>
          {error && (
            <Problem error={error} title="Could not mark this as read" onRetry={() => mutate(id)} />
          )}
          <div className="inbox-actions">
            {next && (
              <LinkButton icon={ArrowRight} to={`/inbox/notifications/${next.id}`}>
                Next unread
              </LinkButton>
            )}
            <LinkButton variant="primary" to={to}>
              Open {what}
            </LinkButton>
          </div>
        </>
      }
    >
      <p className="inbox-text">{body}</p>
    </Sheet>
  );
}

function target({ data, instance_id }: Notification) {
  for (const kind of ["approval", "form"]) {
    const id = data[`${kind}_id`];
    if (typeof id === "string" && /^\w+$/.test(id)) return [`/inbox/${kind}s/${id}`, kind] as const;
  }
  return [`/instances/${instance_id}`, "instance"] as const;
}
