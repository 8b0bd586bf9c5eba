// Plain JavaScript has no compiler to catch a misspelt option, which would be ignored in silence.

import { inspect } from "node:util";
import { InvalidError } from "./errors.js";

export const CALL_OPTIONS = ["timeout", "signal"];

export function checkOptions(options: unknown, known: readonly string[]): void {
  if (options === undefined) return;
  if (typeof options !== "object" || options === null) {
    throw new InvalidError(`the options must be an object, not ${inspect(options)}`);
  }
  for (const name of Object.keys(options)) {
    if (!known.includes(name)) {
      throw new InvalidError(`there is no option ${inspect(name)}; there are ${known.join(", ")}`);
    }
  }
}

export function checkText(what: string, text: unknown): void {
  if (typeof text !== "string") throw new InvalidError(`${what} must be a string`);
}
