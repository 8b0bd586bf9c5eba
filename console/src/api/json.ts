declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

/** Parses JSON, keeping each digit of a 64-bit integer for `JSON.stringify` to write again. */
export function parseExactly(text: string): unknown {
  return JSON.parse(text, (_name, value: unknown, context?: { source: string }) => {
    const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
    return isRounded && context ? JSON.rawJSON(context.source) : value;
  });
}
