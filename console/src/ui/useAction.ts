import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useId } from "react";

/** A change on the server. Whether it succeeds or is refused, all that the page shows is read again. */
export function useAction<Result>(
  change: () => Promise<Result>,
  onSuccess?: (result: Result) => void,
) {
  const queries = useQueryClient();
  const mutationKey = [useId()];
  const action = useMutation({
    mutationKey,
    mutationFn: change,
    onSuccess,
    onSettled: () => {
      queries.invalidateQueries();
    },
  });
  // `isPending` comes a render too late for a double tap.
  const mutate = () => {
    if (!queries.isMutating({ mutationKey })) action.mutate();
  };
  return { ...action, mutate };
}
