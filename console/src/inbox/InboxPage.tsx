import { ChevronLeft, MousePointerClick } from "lucide-react";
import { Link, Navigate, useNavigate, useParams } from "react-router";
import { classes, Empty, Loaded, Page, PageHeader, Tabs, useCan } from "../ui";
import { ApprovalPane } from "./ApprovalPane";
import { type Kind, useInboxCounts } from "./counts";
import { FormPane } from "./FormPane";
import { NotificationList, NotificationPane } from "./Notifications";
import { RequestList } from "./RequestList";
import "./inbox.css";

const TABS = [
  { id: "approvals", label: "Approvals", prompt: "Choose an approval" },
  { id: "forms", label: "Forms", prompt: "Choose a form" },
  { id: "notifications", label: "Notifications", prompt: "Choose a notification" },
] as const;
const PANES = { approvals: ApprovalPane, forms: FormPane, notifications: NotificationPane };

export default function InboxPage() {
  const [kind, id] = (useParams()["*"] ?? "").split("/");
  const tab = TABS.find((each) => each.id === kind);
  const hasInbox = useCan()("approver");
  const counts = useInboxCounts();
  const navigate = useNavigate();

  if (!hasInbox)
    return (
      <Page>
        <PageHeader title="Inbox" />
        {tab && id && tab.id !== "notifications" ? (
          <Pane kind={tab.id} id={id} />
        ) : (
          <Empty title="Viewers have no inbox">Ask an operator for the approver role.</Empty>
        )}
      </Page>
    );
  if (!tab)
    return (
      <Page>
        <PageHeader title="Inbox" />
        <Loaded query={counts}>
          {(waiting) => (
            <Navigate replace to={`/inbox/${(TABS.find(({ id }) => waiting[id]) ?? TABS[0]).id}`} />
          )}
        </Loaded>
      </Page>
    );
  return (
    <div className={classes("inbox", id && "inbox-open")}>
      <Page>
        <PageHeader title="Inbox" />
        <Tabs
          label="Inbox"
          tabs={TABS.map((each) => ({ ...each, count: counts.data?.[each.id] }))}
          value={tab.id}
          onChange={(to) => navigate(`/inbox/${to}`)}
        >
          <div className="inbox-split">
            <div className="inbox-list stack">
              {tab.id === "notifications" ? <NotificationList /> : <RequestList kind={tab.id} />}
            </div>
            {id ? (
              <div className="inbox-detail">
                <Link className="inbox-back" to={`/inbox/${tab.id}`}>
                  <ChevronLeft aria-hidden />
                  All {tab.id}
                </Link>
                <Pane kind={tab.id} id={id} />
              </div>
            ) : (
              <div className="inbox-prompt">
                <Empty icon={MousePointerClick} title={tab.prompt} />
              </div>
            )}
          </div>
        </Tabs>
      </Page>
    </div>
  );
}

function Pane({ kind, id }: { kind: Kind; id: string }) {
  const Shown = PANES[kind];
  return <Shown key={id} id={id} />;
}
