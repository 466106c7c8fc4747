import { useMutation, useQueryClient } from "@tanstack/react-query";

/** A change on the server. Whether it succeeds or is refused, all that the page shows is read again. */
export function useAction<Result>(
  change: () => Promise<Result>,
  onSuccess?: (result: Result) => void,
) {
  const queries = useQueryClient();
  return useMutation({
    mutationFn: change,
    onSuccess,
    onSettled: () => {
      queries.invalidateQueries();
    },
  });
}
