import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { useNavigate, useSearchParams } from "react-router";
import { request } from "../api/http";
import { Button, Card, Field, Input, Problem, useTitle } from "../ui";
import { Brand } from "./Brand";

export function SignIn() {
  useTitle("Sign in");
  const [params, setParams] = useSearchParams();
  const navigate = useNavigate();
  const queries = useQueryClient();
  const [token, setToken] = useState("");
  const linked = params.get("token");
  const next = params.get("next")?.match(/^\/(?![/\\]).*/)?.[0] ?? "/";
  const { mutate, isPending, error } = useMutation({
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
          <div>
            <h1>Sign in</h1>
            <p className="muted">Open your sign-in link, or paste your token.</p>
          </div>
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
          <Button type="submit" variant="primary" busy={isPending}>
            Sign in
          </Button>
        </form>
      </Card>
      <p className="muted small">
        An operator makes tokens with <code>stepwell tokens</code>.
      </p>
    </main>
  );
}
