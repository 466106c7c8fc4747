import { useQuery } from "@tanstack/react-query";
import { ReactFlowProvider } from "@xyflow/react";
import { useMemo } from "react";
import { useParams, useSearchParams } from "react-router";
import type { Catalogue } from "../graph/model";
import { Loaded, Page, PageHeader } from "../ui";
import { Builder } from "./Builder";
import "./builder.css";
import { call, load } from "./server";

export default function BuilderPage() {
  const { key = "" } = useParams();
  const owner = useSearchParams()[0].get("owner");
  const at = useMemo(() => ({ key, owner }), [key, owner]);
  // Read once for each opening: from then on the builder holds the document.
  const opening = useQuery({
    queryKey: ["builder", "open", at],
    queryFn: () => Promise.all([load(at), call<Catalogue>(at, "GET", "catalogue")]),
    staleTime: "static",
    gcTime: 0,
    structuralSharing: false,
  });
  if (!opening.data) {
    return (
      <Page>
        {opening.error && (
          <PageHeader title={key} back={{ to: "/definitions", label: "Definitions" }} />
        )}
        <Loaded query={opening}>{() => null}</Loaded>
      </Page>
    );
  }
  const [definition, catalogue] = opening.data;
  return (
    <ReactFlowProvider key={`${key}/${owner}`}>
      <Builder at={at} definition={definition} catalogue={catalogue} />
    </ReactFlowProvider>
  );
}
