import { Clock } from "lucide-react";
import { useEffect, useState } from "react";
import { Badge } from "../ui";
import { deadline } from "./deadlines";

const TONES = { far: "neutral", near: "warning", past: "danger" } as const;

export function Deadline({ at }: { at: string | null }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 5000);
    return () => clearInterval(timer);
  }, []);
  if (!at) return null;
  const { urgency, text } = deadline(at, now);
  return (
    <Badge tone={TONES[urgency]}>
      <Clock aria-hidden />
      {text}
    </Badge>
  );
}
