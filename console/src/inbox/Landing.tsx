import { useEffect, useRef } from "react";
import { useLocation, useNavigate } from "react-router";
import { useMe } from "../ui";

/** Takes an approver who arrives at the overview to the inbox, once. */
export function Landing() {
  const { role } = useMe();
  const navigate = useNavigate();
  const due = useRef(useLocation().pathname === "/" && role === "approver");
  useEffect(() => {
    if (due.current) navigate("/inbox", { replace: true });
    due.current = false;
  }, [navigate]);
  return null;
}
