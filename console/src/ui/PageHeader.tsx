import { ChevronLeft } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { Link } from "react-router";

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · stepwell`;
  }, [title]);
}

interface PageHeaderProps {
  title: string;
  badges?: ReactNode;
  description?: ReactNode;
  back?: { to: string; label: string };
  actions?: ReactNode;
}

export function PageHeader({ title, badges, description, back, actions }: PageHeaderProps) {
  useTitle(title);
  return (
    <header className="page-header">
      <div className="page-heading">
        {back && (
          <Link className="page-back" to={back.to}>
            <ChevronLeft aria-hidden />
            {back.label}
          </Link>
        )}
        <div className="row">
          <h1>{title}</h1>
          {badges}
        </div>
        {description && <div className="muted">{description}</div>}
      </div>
      {actions && <div className="row">{actions}</div>}
    </header>
  );
}

/** The margins and width of an ordinary page. A page without it fills the frame. */
export function Page({ children }: { children: ReactNode }) {
  return <div className="page stack">{children}</div>;
}
