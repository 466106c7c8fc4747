import { MousePointerClick, Trash2 } from "lucide-react";
import { useCallback, useEffect, useMemo, useRef, useState } from "react";
import { SettingsEditor } from "../forms/SettingsEditor";
import { useScene } from "../graph/Diagram";
import { useFacts } from "../graph/facts";
import { type Catalogue, labelOf, type Point, TEMPLATE_SCHEMA } from "../graph/model";
import { edgeId } from "../graph/scene";
import {
  Button,
  downloadText,
  Empty,
  Field,
  Loading,
  plural,
  Select,
  Tabs,
  toast,
  useCan,
  useMe,
} from "../ui";
import * as actions from "./actions";
import { Canvas } from "./Canvas";
import { ConflictDialog } from "./ConflictDialog";
import { Contained } from "./Contained";
import { DryRunPanel } from "./DryRunPanel";
import * as edits from "./edits";
import { ImportDialog } from "./ImportDialog";
import { JsonPane, useJsonText } from "./JsonPane";
import { stringify } from "./json";
import { LeaveGuard } from "./LeaveGuard";
import { Palette } from "./Palette";
import { Problems } from "./Problems";
import { PublishDialog } from "./PublishDialog";
import { StepOptions, StepPanel } from "./StepPanel";
import type { Address, Definition } from "./server";
import { Toolbar } from "./Toolbar";
import { useCamera } from "./useCamera";
import { isConflict, useDraft } from "./useDraft";
import { useDryRun } from "./useDryRun";
import { type Problem, useIssues, useRested } from "./useIssues";
import { useShortcuts } from "./useShortcuts";

const TABS = [
  { id: "step", label: "Step" },
  { id: "settings", label: "Settings" },
  { id: "dry-run", label: "Dry run" },
] as const;

const complain = (error: Error) => isConflict(error) || toast(error.message, "danger");

interface Props {
  at: Address;
  definition: Definition;
  catalogue: Catalogue;
}

export function Builder({ at, definition, catalogue }: Props) {
  // An owner sees an app-wide definition, but has to fork it to change it.
  const shared = Boolean(useMe().owner ?? at.owner) && !definition.owner;
  const editable = useCan()("author") && !shared;
  const subjectType = definition.subject_type;
  const draft = useDraft(at, definition.latest);
  const { graph, edit, stored } = draft;
  const rested = useRested(graph);
  const validation = useIssues(at, subjectType, rested, stored.review_flags);
  const { issues } = validation;
  const run = useDryRun(at, subjectType, rested);
  const { facts, settled, error: factsError, retry } = useFacts(graph.nodes);
  const failedAt = run.result?.ended_by === "failure" ? run.result.failure?.node : undefined;
  const live = useMemo(
    () => (failedAt ? { node: failedAt, status: "failed" } : undefined),
    [failedAt],
  );
  const scene = useScene(graph, facts, { issues, path: run.result?.path, live }, editable, settled);
  const view = useMemo(() => ({ scene, facts, catalogue }), [scene, facts, catalogue]);

  const [selection, setSelection] = useState<ReadonlySet<string>>(new Set());
  const [tab, setTab] = useState<(typeof TABS)[number]["id"]>("step");
  const [dialog, setDialog] = useState<"publish" | "import">();
  const [asJson, setAsJson] = useState(false);
  const json = useJsonText(graph, edit, asJson);
  const held = Boolean(json.fault);
  const chosen = [...scene.nodes, ...scene.edges].filter(({ id }) => selection.has(id));
  const node = chosen.length === 1 ? graph.nodes.find(({ id }) => selection.has(id)) : undefined;
  const camera = useCamera(scene, !actions.isPlaced(graph), node?.id);
  const search = useRef<HTMLInputElement>(null);
  const panel = useRef<HTMLElement>(null);
  const [openings, setOpenings] = useState(0);
  useEffect(() => {
    if (openings)
      panel.current?.querySelector<HTMLElement>(".step-heading h2, select, input")?.focus();
  }, [openings]);

  const shown = node?.id;
  useEffect(() => {
    if (shown) panel.current?.scrollTo(0, 0);
  }, [shown]);

  /** Selects a node or an edge, brings it into view, and moves the focus to its panel. */
  function open(id: string | undefined, near = id) {
    setSelection(new Set(id ? [id] : []));
    setTab("step");
    setOpenings(openings + 1);
    if (near) camera.show(near);
  }

  const select: typeof setSelection = useCallback((next) => {
    setSelection(next);
    setTab("step");
  }, []);

  function add(type: string, place?: Point, edge?: string) {
    const [id, centre] = [edits.freeId(graph, type), camera.centre()];
    edit((now) =>
      place
        ? actions.drop(now, view, id, type, place, edge)
        : actions.append(now, view, id, type, node?.id, centre),
    );
    open(id);
    if (place) camera.glimpse(id);
  }

  function duplicate() {
    if (!node) return;
    const copy = edits.freeId(graph, node.id);
    edit((now) => actions.duplicate(now, view, node.id, copy));
    open(copy);
  }

  function remove() {
    if (!chosen.length) return;
    edit((now) => edits.remove(now, selection));
    open(undefined);
  }

  function rename(old: string, id: string) {
    edit((now) =>
      edits.rename(
        now,
        old,
        id,
        (type) => catalogue.types.find(({ key }) => key === type)?.config_schema,
      ),
    );
    setSelection(new Set([id]));
  }

  function pick(issue: Problem) {
    if (asJson) json.show(issue);
    else if (issue.node) open(issue.node);
    else if (issue.edge) open(edgeId(issue.edge), issue.edge.from);
    else if (issue.path?.startsWith("/settings")) setTab("settings");
    else search.current?.focus();
  }

  function placeOf(issue: Problem): string {
    const owner = graph.nodes.find(({ id }) => id === (issue.node ?? issue.edge?.from));
    const place = [owner ? labelOf(owner) : "Graph", !issue.prompt && issue.path?.slice(1)]
      .filter(Boolean)
      .join(" › ");
    return asJson && !held ? `Line ${json.lineOf(issue)}: ${place}` : place;
  }

  const save = (then?: () => void) =>
    draft.save.mutate(undefined, { onSuccess: then, onError: complain });

  function exportFile() {
    const { key, name, subject_type, description } = definition;
    const template = {
      schema: TEMPLATE_SCHEMA,
      definition: { key, name, subject_type, description },
      graph,
    };
    downloadText(`${key}.json`, stringify(template, "  "));
  }

  const saveNow = () => draft.save.isPending || save();
  useShortcuts(
    editable && !held
      ? {
          z: draft.undo,
          Z: draft.redo,
          y: draft.redo,
          s: saveNow,
          d: duplicate,
          k: () => search.current?.focus(),
        }
      : {},
  );

  const stepPanel = node ? (
    <StepPanel
      {...{ node, graph, view, subjectType, issues, editable, edit }}
      owner={at.owner}
      flagged={stored.review_flags.some((flag) => flag.node === node.id)}
      onRename={(id) => rename(node.id, id)}
      onDuplicate={duplicate}
      onDelete={remove}
    />
  ) : chosen.length ? (
    <Empty
      icon={MousePointerClick}
      title={
        chosen.length === 1
          ? `Edge: ${chosen[0]?.ariaLabel}`
          : `${plural(chosen.length, "part")} selected`
      }
      action={
        editable && (
          <Button icon={Trash2} onClick={remove}>
            Delete
          </Button>
        )
      }
    />
  ) : (
    <div>
      <Empty icon={MousePointerClick} title="No step is selected">
        {editable && "Add one from the palette. Drag from an outcome to a step to connect them."}
      </Empty>
      <Field label="Go to a step">
        <Select value="" onChange={(event) => open(event.target.value)}>
          <option value="">Choose…</option>
          <StepOptions nodes={graph.nodes} />
        </Select>
      </Field>
    </div>
  );

  return (
    <div className="builder" data-json={asJson || undefined}>
      <Toolbar
        {...{ at, draft, editable, held }}
        name={definition.name}
        json={asJson}
        on={{
          json: () => setAsJson(!asJson),
          tidy: () => {
            edit((now) => actions.tidy(now, view));
            camera.show();
          },
          save: saveNow,
          publish: () => {
            draft.publish.reset();
            setDialog("publish");
          },
          import: () => setDialog("import"),
          export: exportFile,
        }}
      />
      {editable && !asJson && (
        <Palette
          types={catalogue.types}
          hasTrigger={graph.nodes.some(({ type }) => type === "trigger")}
          search={search}
          onAdd={add}
        />
      )}
      <div className="builder-stage">
        {settled ? (
          <div className="builder-canvas" inert={asJson}>
            <Canvas
              {...{ view, editable, edit, selection }}
              onSelect={select}
              onDrop={add}
              onDelete={remove}
            />
          </div>
        ) : (
          <Loading />
        )}
        {asJson && <JsonPane json={json} editable={editable} />}
      </div>
      {!asJson && (
        <aside ref={panel} className="builder-panel" aria-label="Properties">
          <Tabs
            label="Properties"
            tabs={editable ? TABS : TABS.slice(0, 2)}
            value={tab}
            onChange={setTab}
          >
            <Contained key={tab}>
              {tab === "step" && stepPanel}
              {tab === "settings" && (
                <fieldset disabled={!editable} aria-label="Settings">
                  <SettingsEditor
                    {...{ graph, catalogue, subjectType, issues }}
                    owner={at.owner}
                    disabled={!editable}
                    onChange={(settings) =>
                      edit((now) => edits.updateSettings(now, settings), "Settings")
                    }
                  />
                </fieldset>
              )}
              {tab === "dry-run" && (
                <DryRunPanel
                  {...{ at, graph, facts, subjectType, run }}
                  onShow={(id) => {
                    setSelection(new Set([id]));
                    camera.show(id);
                  }}
                />
              )}
            </Contained>
          </Tabs>
        </aside>
      )}
      <Problems
        issues={issues}
        checking={validation.checking || rested.graph !== graph}
        error={validation.error ?? factsError}
        onRetry={() => Promise.all([validation.refetch(), factsError && retry()])}
        placeOf={placeOf}
        onPick={pick}
        onAccept={editable ? (flag) => draft.accept.mutate(flag, { onError: complain }) : undefined}
      />
      {dialog === "publish" && (
        <PublishDialog
          at={at}
          draft={draft}
          errors={issues.filter((issue) => issue.severity === "error").length}
          onClose={() => setDialog(undefined)}
        />
      )}
      {dialog === "import" && (
        <ImportDialog
          at={at}
          onClose={() => setDialog(undefined)}
          onReplace={(imported) => {
            edit(() => imported);
            camera.show();
            setDialog(undefined);
          }}
        />
      )}
      <LeaveGuard
        unsaved={draft.dirty || held}
        onSave={held ? undefined : save}
        onExport={exportFile}
      />
      {draft.theirs && <ConflictDialog draft={draft} theirs={draft.theirs} onExport={exportFile} />}
    </div>
  );
}
