import { useMutation, useQuery } from "@tanstack/react-query";
import { Activity, Inbox, LayoutDashboard, LogOut, Workflow } from "lucide-react";
import { useEffect, useRef } from "react";
import { NavLink, Outlet, useLocation } from "react-router";
import { BASE, request } from "../api/http";
import { InboxBadge } from "../inbox/InboxBadge";
import { Landing } from "../inbox/Landing";
import {
  Button,
  humanize,
  Loaded,
  type Me,
  MeContext,
  Page,
  Toasts,
  toast,
  useCan,
  useMe,
} from "../ui";
import { Brand } from "./Brand";

const SECTIONS = [
  { to: "/", label: "Overview", icon: LayoutDashboard, role: "viewer" },
  { to: "/instances", label: "Instances", icon: Activity, role: "viewer" },
  { to: "/definitions", label: "Definitions", icon: Workflow, role: "viewer" },
  { to: "/inbox", label: "Inbox", icon: Inbox, role: "approver" },
] as const;

function Navigation() {
  const can = useCan();
  return (
    <nav className="frame-nav" aria-label="Main">
      {SECTIONS.filter(({ role }) => can(role)).map(({ to, label, icon: Icon }) => (
        <NavLink key={to} to={to} end={to === "/"}>
          <Icon aria-hidden />
          {label}
          {to === "/inbox" && <InboxBadge />}
        </NavLink>
      ))}
    </nav>
  );
}

function Account() {
  const { user, name, role, owner, session, logout_url } = useMe();
  const signOut = useMutation({
    mutationFn: () => request("POST", "sign-out"),
    // A fresh page, so that nothing of this user's stays in memory.
    onSuccess: () => location.assign(session ? BASE : (logout_url ?? BASE)),
    onError: (error) => toast(error.message, "danger"),
  });
  const standing = owner ? `${humanize(role)} · ${owner}` : humanize(role);
  return (
    <div className="account">
      <span className="avatar" aria-hidden>
        {[...(name ?? user)][0]}
      </span>
      <span className="account-name">
        <strong title={user}>{name ?? user}</strong>
        <span className="muted small" title={standing}>
          {standing}
        </span>
      </span>
      {(session || logout_url) && (
        <Button
          variant="ghost"
          icon={LogOut}
          aria-label="Sign out"
          onClick={() => signOut.mutate()}
        />
      )}
    </div>
  );
}

export function Frame() {
  const me = useQuery({ queryKey: ["me"], queryFn: () => request<Me>("GET", "api/me") });
  const main = useRef<HTMLElement>(null);
  const { pathname } = useLocation();
  const shown = useRef(pathname);
  useEffect(() => {
    if (shown.current === pathname) return;
    shown.current = pathname;
    main.current?.scrollTo(0, 0);
    if (!main.current?.contains(document.activeElement)) main.current?.focus();
  }, [pathname]);

  if (!me.data)
    return (
      <main>
        <Page>
          <Loaded query={me}>{() => null}</Loaded>
        </Page>
      </main>
    );
  return (
    <MeContext value={me.data}>
      <div className="frame">
        <header className="frame-bar">
          {/* A button, since the address's fragment belongs to the router. */}
          <Button className="skip" onClick={() => main.current?.focus()}>
            Skip to content
          </Button>
          <Brand />
          <Navigation />
          <Account />
        </header>
        <main ref={main} className="frame-main" tabIndex={-1}>
          <Outlet />
        </main>
      </div>
      <Toasts />
      <Landing />
    </MeContext>
  );
}
