import { createContext, useContext } from "react";
import type { Schemas } from "../../api/client";
import type { Catalogue, Graph } from "../../graph/model";
import type { Path } from "./paths";

export type Choices = Schemas["Choices"];
export type FieldChoice = Schemas["FieldChoice"];

/** What the editors know of the graph around the part that they edit. */
export interface Scope {
  graph: Graph;
  catalogue?: Catalogue;
  /** Missing until the server has answered. Every editor works without it. */
  choices?: Choices;
  subject?: Choices["subject_types"][number];
  nodeId?: string;
  paths: Path[];
}

export const InScope = createContext<Scope>({ graph: { nodes: [] }, paths: [] });

export const useScope = () => useContext(InScope);
