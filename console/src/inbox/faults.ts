/**
 * The server names a faulty field as `items[2].name`; a form wants `/items/2/name`. A key may itself
 * hold dots or brackets, so keys of the data and of the schema are tried before the path is split.
 */
export function byPointer(
  details: Record<string, unknown>,
  schema: unknown,
  data: unknown,
): Record<string, string> {
  const faults: Record<string, string> = {};
  for (const [path, message] of Object.entries(details)) {
    if (typeof message !== "string") continue;
    const prefix = `data.${path}`;
    // A fault of the whole is filed under "data", as is that of a field of that name.
    if (message.startsWith(prefix)) {
      faults[pointer(path, schema, data)] = sentence(message.slice(prefix.length));
    } else {
      faults[""] = sentence(message.replace(/^data/, ""));
    }
  }
  return faults;
}

function pointer(path: string, schema: unknown, data: unknown): string {
  if (!path) return "";
  const properties = member(schema, "properties");
  const known = [properties, Array.isArray(data) ? null : data]
    .flatMap((each) => Object.keys(each ?? {}))
    .filter((key) => key && path.startsWith(key) && /^($|[.[])/.test(path.slice(key.length)))
    .sort((a, b) => b.length - a.length)[0];
  const index = known ? null : /^\[(\d+)\]/.exec(path);
  const taken = known ?? index?.[0] ?? /^.[^.[]*/s.exec(path)?.[0] ?? path;
  const key = index?.[1] ?? taken;
  const inner = index ? member(schema, "items") : member(properties, key);
  const rest = path.slice(taken.length).replace(/^\./, "");
  return `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}${pointer(rest, inner, member(data, key))}`;
}

function member(value: unknown, key: string): unknown {
  return typeof value === "object" && value ? (value as Record<string, unknown>)[key] : undefined;
}

function sentence(tail: string): string {
  const words = tail === " is required" ? "This is required" : tail.replace(/^:? /, "");
  return words.charAt(0).toUpperCase() + words.slice(1);
}
