import { type ReactNode, useEffect, useRef } from "react";

interface SheetProps {
  title: string;
  about: ReactNode;
  /** Stays at the foot of the screen, within a thumb's reach. */
  bar?: ReactNode;
  children: ReactNode;
}

/** One open item. It takes the focus, since on a phone the list that had it is gone. */
export function Sheet({ title, about, bar, children }: SheetProps) {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => heading.current?.focus({ preventScroll: true }), []);
  return (
    <article className="card inbox-sheet">
      <div className="inbox-sheet-head">
        <h2 ref={heading} tabIndex={-1}>
          {title}
        </h2>
        <div className="row muted">{about}</div>
      </div>
      <div className="inbox-sheet-body">{children}</div>
      {bar && <div className="inbox-bar">{bar}</div>}
    </article>
  );
}

export function Part({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section className="inbox-part">
      <h3>{title}</h3>
      {children}
    </section>
  );
}
