import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { useNavigate, useSearchParams } from "react-router";
import { request, type Schemas } from "../api/client";
import { Button, Card, Field, Input, Notice, Problem, useTitle } from "../ui";
import { Brand } from "./Brand";

export function SignIn() {
  useTitle("Sign in");
  const [params, setParams] = useSearchParams();
  const navigate = useNavigate();
  const queries = useQueryClient();
  const [token, setToken] = useState("");
  const linked = params.get("token");
  const next = params.get("next")?.match(/^\/(?![/\\]).*/)?.[0] ?? "/";
  const ended = params.get("ended");
  const login = useQuery({
    queryKey: ["sign-in"],
    queryFn: () => request<Schemas["SignInOptions"]>("GET", "sign-in"),
  }).data?.login_url;
  const { mutate, isPending, error } = useMutation({
    meta: { signsIn: true },
    mutationFn: (token: string) => request("POST", "sign-in", { token }),
    onSuccess: () => {
      queries.removeQueries();
      navigate(next, { replace: true });
    },
  });
  useEffect(() => {
    if (!linked) return;
    // The token must not stay in the address bar.
    setParams({ next }, { replace: true });
    mutate(linked);
  }, [linked, next, mutate, setParams]);

  return (
    <main className="sign-in stack">
      <Brand />
      <Card>
        <form
          className="stack"
          onSubmit={(event) => {
            event.preventDefault();
            mutate(token.trim());
          }}
        >
          <h1>Sign in</h1>
          {ended && (
            <div role="alert">
              <Notice tone="warning" title="Your session has ended">
                {ended === "action"
                  ? "Your last action was not carried out. Sign in, then do it again."
                  : "Sign in to go on."}
              </Notice>
            </div>
          )}
          {login && (
            <a className="button button-primary button-md" href={login}>
              Sign in with your account
            </a>
          )}
          <p className="muted">
            {login ? "Or open" : "Open"} your sign-in link, or paste your token.
          </p>
          <Field label="Token">
            <Input
              type="password"
              autoComplete="current-password"
              required
              value={token}
              onChange={(event) => setToken(event.target.value)}
            />
          </Field>
          {error && <Problem error={error} />}
          <Button type="submit" variant={login ? "secondary" : "primary"} busy={isPending}>
            {login ? "Sign in with the token" : "Sign in"}
          </Button>
        </form>
      </Card>
      <p className="muted small">
        An operator makes tokens with <code>stepwell tokens</code>.
      </p>
    </main>
  );
}
