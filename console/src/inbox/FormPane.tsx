import { Send } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";
import { ApiError } from "../api/http";
import { SchemaForm } from "../forms/SchemaForm";
import { Button, Loaded, Notice, Problem, plural, Time, useMe } from "../ui";
import { Matter, nameOf, namesOf, RequestFacts, Standing } from "./About";
import { SEEN, useChange } from "./changes";
import { useDraft } from "./drafts";
import { byPointer } from "./faults";
import { type Message, Outcome, refused } from "./Outcome";
import { type FormDetail, submit, useAnswer, useForm } from "./queries";
import { Part, Sheet } from "./Sheet";

type Data = Record<string, unknown>;

const SUBMITTED: Message = { tone: "success", title: "You submitted this", text: "" };

export function FormPane({ id }: { id: string }) {
  return <Loaded query={useForm(id)}>{(detail) => <Filling {...detail} />}</Loaded>;
}

function Filling({ form, context, refusal }: FormDetail) {
  const { user } = useMe();
  const [data, setData] = useDraft<Data>(form.id, form.values);
  const [done, setDone] = useState(false);
  const change = useChange(context);
  const answer = useAnswer(async (data: Data) => {
    await submit(form.id, { data, digest: change.digest });
    setDone(true);
  });
  const { error, variables: sent } = answer;
  const faults = useMemo(
    () =>
      error instanceof ApiError && error.code === "invalid_form_data"
        ? byPointer((error.details ?? {}) as Data, form.schema, sent)
        : {},
    [error, form.schema, sent],
  );
  const fields = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!Object.keys(faults).length) return;
    const first = fields.current?.querySelector<HTMLElement>('[aria-invalid="true"]');
    first?.focus({ preventScroll: true });
    first?.scrollIntoView({ block: "center" });
  }, [faults]);

  const faulty = Object.keys(faults).length;
  const submitter = form.user && (form.user === user ? "You" : nameOf(context, form.user));
  const tried = answer.turnedAway && !faulty;
  const hindrance = refusal
    ? refused(refusal, `${submitter} submitted it.`, tried)
    : change.message(tried);
  const message = done ? SUBMITTED : hindrance;
  const again = change.unseen && !done && !refusal && (
    <Button
      variant="primary"
      onClick={() => {
        change.accept();
        answer.reset();
      }}
    >
      {SEEN}
    </Button>
  );
  return (
    <Sheet
      title={form.title}
      about={<Standing asked={form} />}
      bar={
        message ? (
          <Outcome kind="forms" id={form.id} message={message} action={again} />
        ) : (
          <>
            {faulty ? (
              <Notice tone="danger">Not submitted: {plural(faulty, "error")} to mend.</Notice>
            ) : (
              error && <Problem error={error} />
            )}
            <div className="inbox-actions">
              <Button
                variant="primary"
                icon={Send}
                busy={answer.isPending}
                onClick={() => answer.send(data)}
              >
                Submit
              </Button>
            </div>
          </>
        )
      }
    >
      <Matter context={context} earlier={refusal ? null : change.earlier} />
      <Part title={submitter ? `${submitter} submitted` : "Your answer"}>
        <div ref={fields}>
          <SchemaForm
            schema={form.schema}
            value={form.data ?? data}
            onChange={(value) => message || setData((value ?? {}) as Data)}
            errors={message ? undefined : faults}
            disabled={!!message}
          />
        </div>
      </Part>
      <RequestFacts
        asked={form}
        context={context}
        facts={{
          [refusal ? "Asked" : "Also asked"]: namesOf(
            context,
            form.assignees.filter((each) => refusal || each !== user),
          ),
          Submitted: form.submitted_at && <Time absolute value={form.submitted_at} />,
        }}
      />
    </Sheet>
  );
}
