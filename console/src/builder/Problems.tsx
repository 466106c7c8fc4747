import { CircleAlert, CircleCheck, TriangleAlert } from "lucide-react";
import type { Schemas } from "../api/client";
import { Button, Problem as Failure, plural } from "../ui";
import type { Problem } from "./useIssues";

const LISTED = 100;

interface Props {
  issues: Problem[];
  checking: boolean;
  error: unknown;
  onRetry: () => void;
  placeOf: (issue: Problem) => string;
  onPick: (issue: Problem) => void;
  onAccept: ((flag: Schemas["Flag"]) => void) | undefined;
}

export function Problems({ issues, checking, error, onRetry, placeOf, onPick, onAccept }: Props) {
  const errors = issues.filter((issue) => issue.severity === "error").length;
  const warnings = issues.length - errors;
  const counts = [errors && plural(errors, "error"), warnings && plural(warnings, "warning")];
  return (
    <section className="problems" aria-label="Problems" aria-busy={checking}>
      {error ? (
        <Failure error={error} title="Could not check the graph" onRetry={onRetry} />
      ) : (
        <p className="problems-count" role="status">
          {!issues.length && !checking && <CircleCheck aria-hidden />}
          {counts.filter(Boolean).join(", ") || (checking ? "Checking…" : "No problems")}
        </p>
      )}
      {issues.length > 0 && (
        <ul>
          {issues.slice(0, LISTED).map((issue, index) => {
            const { flag } = issue;
            return (
              <li key={index} data-severity={issue.severity}>
                <button type="button" className="problem" onClick={() => onPick(issue)}>
                  {issue.severity === "error" ? (
                    <CircleAlert aria-label="Error" />
                  ) : (
                    <TriangleAlert aria-label="Warning" />
                  )}
                  <span>
                    <strong>{placeOf(issue)}</strong> {issue.message}
                  </span>
                </button>
                {flag && onAccept && (
                  <Button size="sm" onClick={() => onAccept(flag)}>
                    Accept
                  </Button>
                )}
              </li>
            );
          })}
          {issues.length > LISTED && (
            <li className="problem muted">and {issues.length - LISTED} more</li>
          )}
        </ul>
      )}
    </section>
  );
}
