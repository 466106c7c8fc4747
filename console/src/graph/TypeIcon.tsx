import {
  ArrowRightLeft,
  Bell,
  Box,
  Calculator,
  ClipboardList,
  Clock,
  Cog,
  Columns3,
  Database,
  FileText,
  Flag,
  GitBranch,
  Globe,
  Hourglass,
  Layers,
  type LucideIcon,
  Mail,
  Megaphone,
  PenLine,
  RefreshCw,
  Repeat,
  Search,
  Split,
  Tag,
  Undo2,
  UserCheck,
  Variable,
  Webhook,
  Workflow,
  Zap,
} from "lucide-react";
import type { Look } from "./model";
import "./graph.css";

const ICONS: Record<Look["icon"], LucideIcon> = {
  "arrow-right-left": ArrowRightLeft,
  bell: Bell,
  box: Box,
  calculator: Calculator,
  "clipboard-list": ClipboardList,
  clock: Clock,
  cog: Cog,
  "columns-3": Columns3,
  database: Database,
  "file-text": FileText,
  flag: Flag,
  "git-branch": GitBranch,
  globe: Globe,
  hourglass: Hourglass,
  layers: Layers,
  mail: Mail,
  megaphone: Megaphone,
  "pen-line": PenLine,
  "refresh-cw": RefreshCw,
  repeat: Repeat,
  search: Search,
  split: Split,
  tag: Tag,
  "undo-2": Undo2,
  "user-check": UserCheck,
  variable: Variable,
  webhook: Webhook,
  workflow: Workflow,
  zap: Zap,
};

/** Without `of`, for a type that the server does not know or has not described yet. */
export function TypeIcon({ of }: { of: Look | undefined }) {
  const Icon = ICONS[of?.icon ?? "box"] ?? Box;
  return (
    <span className="type-icon" data-group={of?.group}>
      <Icon size={16} aria-hidden />
    </span>
  );
}
