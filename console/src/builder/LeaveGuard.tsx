import { useEffect } from "react";
import { useBlocker } from "react-router";
import { Button, Dialog } from "../ui";

interface Props {
  unsaved: boolean;
  onSave: ((then: () => void) => void) | undefined;
  onExport: () => void;
}

export function LeaveGuard({ unsaved, onSave, onExport }: Props) {
  const blocker = useBlocker(unsaved);
  useEffect(() => {
    if (!unsaved) return;
    const ask = (event: BeforeUnloadEvent) => event.preventDefault();
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, [unsaved]);
  if (blocker.state !== "blocked") return null;
  const signedOut = blocker.location.pathname === "/sign-in";
  return (
    <Dialog
      title="Leave without saving?"
      onClose={blocker.reset}
      footer={
        <>
          <Button onClick={blocker.reset}>Stay</Button>
          <Button variant="danger" onClick={blocker.proceed}>
            Discard changes
          </Button>
          {signedOut ? (
            <Button variant="primary" onClick={onExport}>
              Export
            </Button>
          ) : (
            onSave && (
              <Button variant="primary" onClick={() => onSave(blocker.proceed)}>
                Save and leave
              </Button>
            )
          )}
        </>
      }
    >
      <p>
        {signedOut
          ? "You are signed out. Sign in from another tab and save here, or export your changes."
          : "This draft has changes that are not saved."}
      </p>
    </Dialog>
  );
}
