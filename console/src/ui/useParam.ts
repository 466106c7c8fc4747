import { useSearchParams } from "react-router";

/** A choice that is kept in the address, without a step in the browser's history. */
export function useParam(name: string) {
  const [params, setParams] = useSearchParams();
  function set(value: string | null) {
    const next = new URLSearchParams(params);
    if (value) next.set(name, value);
    else next.delete(name);
    setParams(next, { replace: true });
  }
  return [params.get(name), set] as const;
}
