import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";
import { ApiError, isRefusal } from "../api/http";
import { router } from "./routes";

/** `ended` tells the sign-in page what to say: that a session is over, or an action lost too. */
function signInAgain(error: Error, acting: boolean) {
  if (!(error instanceof ApiError) || error.status !== 401) return;
  const { pathname, search } = router.state.location;
  const there = pathname === "/sign-in";
  // A refresh may have led there while the action was under way.
  if (there && !acting) return;
  const params = new URLSearchParams(there ? search : { next: pathname + search });
  if (acting) params.set("ended", "action");
  else if (queries.getQueryData(["me"])) params.set("ended", "session");
  router.navigate(`/sign-in?${params}`, { replace: true });
}

export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: (error) => signInAgain(error, false) }),
  mutationCache: new MutationCache({
    onError: (error, _given, _result, { meta }) => {
      if (!meta?.signsIn) signInAgain(error, true);
    },
  }),
  defaultOptions: {
    // "always", since a server on this machine answers when the browser is offline.
    queries: {
      networkMode: "always",
      retry: (failures, error) => failures < 1 && !isRefusal(error),
      retryDelay: 400,
    },
    mutations: { networkMode: "always" },
  },
});
