/** A file's text: UTF-8, or UTF-16 in either byte order, with or without a byte order mark. */
export function decode(bytes: Uint8Array): string {
  const [first, second] = bytes;
  const little = (first === 0xff && second === 0xfe) || second === 0;
  const big = (first === 0xfe && second === 0xff) || first === 0;
  try {
    return new TextDecoder(big ? "utf-16be" : little ? "utf-16le" : "utf-8", {
      fatal: true,
    }).decode(bytes);
  } catch {
    throw new Error("The file is not text in UTF-8 or UTF-16.");
  }
}
