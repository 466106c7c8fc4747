import { useQuery } from "@tanstack/react-query";
import { createContext, type ReactNode, useContext, useMemo } from "react";
import { api, unwrap } from "../api/client";
import type { Catalogue, Graph, Issue } from "../graph/model";
import type { Facts } from "../graph/scene";
import { ConditionEditor } from "./editors/ConditionEditor";
import { DurationEditor } from "./editors/DurationEditor";
import { PartiesEditor, PartyEditor } from "./editors/PartyEditor";
import { PathEditor } from "./editors/PathEditor";
import { pathsAt } from "./editors/paths";
import { InScope } from "./editors/scope";
import { sharedPartOf } from "./editors/shared";
import { Referable, ValueEditor } from "./editors/ValueEditor";
import { isReference } from "./editors/values";
import { type Fault, FaultScope, Messages } from "./faults";
import { Editors } from "./Part";
import { PlainPart, Steady } from "./PlainPart";
import { FormFrame } from "./SchemaForm";
import type { Editor, PartProps } from "./schema";

export interface EditorProps {
  graph: Graph;
  catalogue?: Catalogue;
  facts?: ReadonlyMap<string, Facts>;
  subjectType?: string | null;
  /** Whose names to offer, for a caller who is app-wide. */
  owner?: string | null;
  issues?: Issue[];
  disabled?: boolean;
}

const SHARED: Record<string, Editor> = {
  value: ValueEditor,
  field: PathEditor,
  party: PartyEditor,
  parties: PartiesEditor,
  duration: DurationEditor,
  condition: ConditionEditor,
};
const FORMATS: Record<string, Editor> = { duration: DurationEditor, "field-path": PathEditor };

/** True inside a host step's config, where a reference may stand for any value. */
export const ReferencesFit = createContext(false);

function BuilderPart(props: PartProps) {
  const { schema, hint, value, pointer } = props;
  const anywhere = useContext(ReferencesFit) && pointer !== "/config";
  const shared = sharedPartOf(schema) ?? "";
  const editor = hint.editor ?? SHARED[shared] ?? FORMATS[schema.format ?? ""];
  const resolves = !["value", "field", "condition"].includes(shared);
  const referable = hint.referable || (resolves && (anywhere || (!editor && isReference(value))));
  if (referable) return <Referable {...props} editor={editor} />;
  return editor ? <Steady {...props} editor={editor} /> : <PlainPart {...props} />;
}

export function faultOf({ message, severity }: Issue, pointer: string): Fault {
  return {
    pointer,
    message: message.charAt(0).toUpperCase() + message.slice(1),
    warning: severity !== "error",
  };
}

/** The format's schema for graphs, which has this server's limits in it. */
export function useGraphSchema() {
  return useQuery({
    queryKey: ["graph-schema"],
    queryFn: () => unwrap(api.GET("/api/schemas/graph")),
    staleTime: Number.POSITIVE_INFINITY,
  });
}

/** Gives the forms inside it the builder's editors, and all that those offer. */
export function Workbench(
  props: EditorProps & { nodeId?: string; faults: Fault[]; children: ReactNode },
) {
  const { graph, catalogue, facts, subjectType, owner, nodeId } = props;
  const { data: choices, error } = useQuery({
    queryKey: ["choices", owner],
    queryFn: () =>
      unwrap(
        api.GET("/api/catalogue/choices", { params: { query: { owner: owner ?? undefined } } }),
      ),
    staleTime: 60_000,
  });
  const scope = useMemo(() => {
    const subject = choices?.subject_types.find((each) => each.name === subjectType);
    const paths = pathsAt(graph, nodeId, facts, choices, subject);
    return { graph, catalogue, choices, subject, nodeId, paths };
  }, [graph, catalogue, facts, choices, subjectType, nodeId]);
  return (
    <FormFrame disabled={props.disabled}>
      {error && (
        <Messages
          faults={[
            {
              pointer: "",
              warning: true,
              message: `Fields and names cannot be offered. ${error.message}`,
            },
          ]}
          boxed
        />
      )}
      <InScope value={scope}>
        <Editors value={BuilderPart}>
          <FaultScope faults={props.faults}>{props.children}</FaultScope>
        </Editors>
      </InScope>
    </FormFrame>
  );
}
