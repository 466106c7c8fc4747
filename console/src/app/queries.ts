import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";
import { ApiError } from "../api/http";
import { router } from "./routes";

function signInAgain(error: Error) {
  const { pathname, search } = router.state.location;
  if (error instanceof ApiError && error.status === 401 && pathname !== "/sign-in") {
    router.navigate(`/sign-in?${new URLSearchParams({ next: pathname + search })}`, {
      replace: true,
    });
  }
}

const refused = (error: Error) =>
  error instanceof ApiError && error.status >= 400 && error.status < 500;

export const queries = new QueryClient({
  queryCache: new QueryCache({ onError: signInAgain }),
  mutationCache: new MutationCache({ onError: signInAgain }),
  defaultOptions: {
    // "always", since a server on this machine answers when the browser is offline.
    queries: {
      networkMode: "always",
      retry: (failures, error) => failures < 1 && !refused(error),
      retryDelay: 400,
    },
    mutations: { networkMode: "always" },
  },
});
