import { createContext, use } from "react";

const ROLES = ["viewer", "approver", "author", "operator"] as const;
export type Role = (typeof ROLES)[number];

export interface Me {
  user: string;
  name: string | null;
  session: boolean;
  logout_url: string | null;
  owner: string | null;
  role: Role;
  flower_url: string | null;
}

export const MeContext = createContext<Me | null>(null);

export function useMe() {
  const me = use(MeContext);
  if (!me) throw new Error("useMe needs the signed-in frame around it");
  return me;
}

/** `can("author")` says whether the user has that role or a higher one. */
export function useCan() {
  const { role } = useMe();
  return (needed: Role) => ROLES.indexOf(role) >= ROLES.indexOf(needed);
}
