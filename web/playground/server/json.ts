// JSON whose integers keep every digit. A Rust u64 does not fit a JavaScript number.

export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };
export type JsonObject = { [key: string]: Json };

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

export function parse<T = Json>(text: string): T {
  return JSON.parse(text, (_, value: unknown, context?: { source?: string }) => {
    const isRounded = typeof value === "number" && !Number.isSafeInteger(value);
    return isRounded && context?.source?.match(/^-?\d+$/) ? BigInt(context.source) : value;
  });
}

export function stringify(value: unknown, indent?: number): string {
  const exactly = (_: string, part: unknown): unknown =>
    typeof part === "bigint" ? JSON.rawJSON(String(part)) : part;
  return JSON.stringify(value, exactly, indent);
}

/** Text that is no JSON stays as it is. */
export function indented(text: string): string {
  try {
    return stringify(parse(text), 2);
  } catch {
    return text;
  }
}

/** For what a person typed into the field called `name`. */
export function parseTyped(name: string, text: string): Json {
  try {
    return parse(text);
  } catch (cause) {
    const place = /line \d+ column \d+/.exec(String(cause));
    const hint = 'Names and texts need double quotes, as in {"name": "Ada"}.';
    throw new Error(`${name} is not valid JSON${place ? `, at ${place}` : ""}. ${hint}`, { cause });
  }
}
