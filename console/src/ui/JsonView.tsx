import { useMemo } from "react";

const TOKEN = /("(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/;
// Longer text is left plain, since a span for each token would slow the page.
const MOST_COLOURED = 20_000;

const kind = (token: string) =>
  token.endsWith(":") ? "json-key" : token.startsWith('"') ? "json-string" : "json-literal";

function colour(text: string) {
  if (text.length > MOST_COLOURED) return text;
  return text.split(TOKEN).map((part, index) =>
    index % 2 ? (
      <span key={index} className={kind(part)}>
        {part}
      </span>
    ) : (
      part
    ),
  );
}

export function JsonView({ value }: { value: unknown }) {
  const content = useMemo(() => colour(JSON.stringify(value ?? null, null, 2)), [value]);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <pre className="json" tabIndex={0}>
      {content}
    </pre>
  );
}
