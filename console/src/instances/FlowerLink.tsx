import { ExternalLink } from "lucide-react";
import type { Schemas } from "../api/client";
import { httpUrl, useMe } from "../ui";

interface Props {
  instance: string;
  step: Schemas["StepRun"] | undefined;
  className: string;
  children: string;
}

/** Flower has an address for each visit, but none for a search by instance. */
export function FlowerLink({ instance, step, className, children }: Props) {
  const flower = httpUrl(useMe().flower_url)?.replace(/\/$/, "");
  if (!flower) return null;
  const page = step ? `task/wf:${instance}:${step.node}:${step.visit}` : "tasks";
  return (
    <a className={className} href={`${flower}/${page}`} target="_blank" rel="noreferrer">
      <ExternalLink aria-hidden />
      {children}
    </a>
  );
}
