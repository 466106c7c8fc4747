import { useMemo, useRef, useState } from "react";
import type { Graph, Issue } from "../graph/model";
import { Button, Notice } from "../ui";
import { offsetOf, readGraph } from "./documents";
import { JsonError, lineOf, parse, stringify } from "./json";
import { pointerOf } from "./pointers";
import type { Edit } from "./useDraft";

export type JsonText = ReturnType<typeof useJsonText>;

/** The document as text. What is typed becomes the document whenever it reads as a graph. */
export function useJsonText(graph: Graph, edit: Edit, open: boolean) {
  const area = useRef<HTMLTextAreaElement>(null);
  const [typed, setTyped] = useState<{ text: string; graph: Graph; fault?: JsonError }>();
  const current = typed?.graph === graph ? typed : undefined;
  const text = useMemo(
    () => (open ? (current?.text ?? stringify(graph, "  ")) : ""),
    [open, current, graph],
  );
  const fault = current?.fault;
  const places = useMemo(() => {
    const found = new Map<string, number>();
    if (text && !fault) parse(text, found);
    return found;
  }, [text, fault]);
  const offset = (issue: Issue) => offsetOf(places, pointerOf(graph, issue));

  function goTo(start: number) {
    const element = area.current;
    if (!element) return;
    element.focus();
    element.setSelectionRange(start, `${text}\n`.indexOf("\n", start));
    const line = Number.parseFloat(getComputedStyle(element).lineHeight);
    element.scrollTop = lineOf(text, start) * line - element.clientHeight / 2;
  }

  function type(next: string) {
    try {
      const read = readGraph(next);
      // Of a pasted template only the graph stays.
      setTyped(read.template ? undefined : { text: next, graph: read.graph });
      edit(() => read.graph, "JSON");
    } catch (error) {
      if (!(error instanceof JsonError)) throw error;
      setTyped({ text: next, graph, fault: error });
    }
  }

  return {
    area,
    text,
    fault,
    type,
    goTo,
    discard: () => setTyped(undefined),
    lineOf: (issue: Issue) => lineOf(text, offset(issue)),
    show: (issue: Issue) => goTo(offset(issue)),
  };
}

export function JsonPane({ json, editable }: { json: JsonText; editable: boolean }) {
  const gutter = useRef<HTMLPreElement>(null);
  const { text, fault } = json;
  const lines = lineOf(text, text.length);
  const numbers = useMemo(
    () => Array.from({ length: lines }, (_, index) => index + 1).join("\n"),
    [lines],
  );
  return (
    <div className="json-pane">
      <div className="json-text">
        <div className="json-gutter" aria-hidden>
          <pre ref={gutter}>{numbers}</pre>
        </div>
        <textarea
          ref={json.area}
          aria-label="The graph as JSON"
          aria-invalid={Boolean(fault)}
          value={text}
          readOnly={!editable}
          wrap="off"
          spellCheck={false}
          autoCapitalize="off"
          onChange={(event) => json.type(event.target.value)}
          onScroll={(event) =>
            gutter.current?.style.setProperty("translate", `0 ${-event.currentTarget.scrollTop}px`)
          }
        />
      </div>
      {fault && (
        <Notice
          tone="danger"
          action={
            <div className="row">
              <Button size="sm" onClick={() => json.goTo(fault.offset)}>
                Go there
              </Button>
              <Button size="sm" onClick={json.discard}>
                Back to the last valid text
              </Button>
            </div>
          }
        >
          {fault.message}
        </Notice>
      )}
    </div>
  );
}
