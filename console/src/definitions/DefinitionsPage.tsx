import { Plus, SearchX, Upload, Workflow } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { definitionLink, sharedLink } from "../app/links";
import {
  Button,
  Card,
  Empty,
  Input,
  Loaded,
  Page,
  PageHeader,
  Table,
  Time,
  useCan,
  useMe,
  useParam,
} from "../ui";
import { ImportDialog, NewDialog } from "./Creating";
import { useWithShared } from "./queries";
import { Standing } from "./Standing";
import "./definitions.css";

export default function DefinitionsPage() {
  const can = useCan();
  const me = useMe();
  const [asked, setOwner] = useParam("owner");
  const owner = asked ?? undefined;
  const query = useWithShared(owner);
  const [search, setSearch] = useState("");
  const [open, setOpen] = useState<"new" | "import">();
  const close = () => setOpen(undefined);
  const words = search.trim().toLowerCase();
  return (
    <Page>
      <PageHeader
        title="Definitions"
        description="The workflows that can run, and their drafts."
        actions={
          can("author") && (
            <>
              <Button icon={Upload} onClick={() => setOpen("import")}>
                Import
              </Button>
              <Button variant="primary" icon={Plus} onClick={() => setOpen("new")}>
                New definition
              </Button>
            </>
          )
        }
      />
      <search className="definition-filters">
        <Input
          type="search"
          aria-label="Search"
          placeholder="Find by name or key"
          value={search}
          onChange={({ target }) => setSearch(target.value)}
        />
        {!me.owner && (
          <form
            onSubmit={(event) => {
              event.preventDefault();
              setOwner(String(new FormData(event.currentTarget).get("owner")).trim());
            }}
          >
            <Input name="owner" aria-label="Owner" placeholder="Owner" defaultValue={owner} />
          </form>
        )}
      </search>
      <Loaded query={query}>
        {(all) => {
          const found = all.filter(({ key, name }) =>
            `${key} ${name}`.toLowerCase().includes(words),
          );
          if (!all.length)
            return (
              <Card>
                <Empty icon={Workflow} title="No definitions yet">
                  {can("author")
                    ? "Draw a new one, or import a template."
                    : "An author can draw or import one."}
                </Empty>
              </Card>
            );
          if (!found.length)
            return (
              <Card>
                <Empty icon={SearchX} title="No definition matches" />
              </Card>
            );
          return (
            <Card flush>
              <Table label="Definitions">
                <thead>
                  <tr>
                    <th>Name</th>
                    <th>Status</th>
                    <th className="wide-only">Key</th>
                    <th className="wide-only">Subject</th>
                    <th className="wide-only number">Version</th>
                  </tr>
                </thead>
                <tbody>
                  {found.map((each) => (
                    <tr key={`${each.key} ${each.shared}`}>
                      <td className="definition-name">
                        <Link
                          to={
                            each.shared
                              ? sharedLink(each.key, owner)
                              : definitionLink(each.key, { owner })
                          }
                        >
                          {each.name}
                        </Link>
                        <span className="clamp muted small">{each.description}</span>
                        {each.next_slot_at && (
                          <span className="muted small">
                            Next run <Time value={each.next_slot_at} />
                          </span>
                        )}
                      </td>
                      <td>
                        <div className="row">
                          <Standing definition={each} shared={each.shared} />
                        </div>
                      </td>
                      <td className="wide-only">
                        <code className="clamp">{each.key}</code>
                      </td>
                      <td className="wide-only">{each.subject_type ?? "–"}</td>
                      <td className="wide-only number">{each.version ?? "–"}</td>
                    </tr>
                  ))}
                </tbody>
              </Table>
            </Card>
          );
        }}
      </Loaded>
      {open === "new" && <NewDialog owner={owner} onClose={close} />}
      {open === "import" && <ImportDialog owner={owner} onClose={close} />}
    </Page>
  );
}
