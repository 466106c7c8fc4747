import {
  ArrowRightLeft,
  Bell,
  Box,
  ClipboardList,
  Clock,
  Cog,
  Columns3,
  Flag,
  GitBranch,
  Globe,
  Hourglass,
  Layers,
  type LucideIcon,
  Megaphone,
  PenLine,
  Repeat,
  Split,
  UserCheck,
  Webhook,
  Workflow,
  Zap,
} from "lucide-react";
import "./graph.css";

export const FAMILIES = {
  ends: "Start and end",
  logic: "Logic",
  people: "People",
  time: "Waiting",
  action: "Actions",
  host: "Your application",
} as const;
type Family = keyof typeof FAMILIES;

const LOOKS = new Map<string, [LucideIcon, Family]>([
  ["trigger", [Zap, "ends"]],
  ["end", [Flag, "ends"]],
  ["condition", [Split, "logic"]],
  ["branch", [GitBranch, "logic"]],
  ["loop", [Repeat, "logic"]],
  ["approval", [UserCheck, "people"]],
  ["stepwell.form", [ClipboardList, "people"]],
  ["notify", [Bell, "people"]],
  ["delay", [Clock, "time"]],
  ["wait", [Hourglass, "time"]],
  ["stepwell.events", [Hourglass, "time"]],
  ["set_field", [PenLine, "action"]],
  ["transition", [ArrowRightLeft, "action"]],
  ["start_workflow", [Workflow, "action"]],
  ["stepwell.map", [Layers, "action"]],
  ["stepwell.parallel", [Columns3, "action"]],
  ["stepwell.emit", [Megaphone, "action"]],
  ["stepwell.http", [Globe, "action"]],
  ["stepwell.task", [Cog, "action"]],
  ["webhook", [Webhook, "action"]],
]);

export function familyOf(type: string): Family {
  return LOOKS.get(type)?.[1] ?? "host";
}

export function TypeIcon({ type }: { type: string }) {
  const Icon = LOOKS.get(type)?.[0] ?? Box;
  return (
    <span className="type-icon" data-family={familyOf(type)}>
      <Icon size={16} aria-hidden />
    </span>
  );
}
