import { Compass } from "lucide-react";
import { useRouteError } from "react-router";
import { Card, Empty, LinkButton, Page, PageHeader, Problem } from "../ui";

export function NotFound() {
  return (
    <Page>
      <PageHeader title="Page not found" />
      <Card>
        <Empty
          icon={Compass}
          title="There is no page at this address"
          action={<LinkButton to="/">Go to the overview</LinkButton>}
        />
      </Card>
    </Page>
  );
}

export function Crashed() {
  return (
    <Page>
      <PageHeader title="Something went wrong" />
      <Problem error={useRouteError()} onRetry={() => location.reload()} />
    </Page>
  );
}
