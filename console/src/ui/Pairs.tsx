// An editor for headers, arguments and policy definitions, whose values have types.

import { Plus, X } from "lucide-preact";
import type { VNode } from "preact";
import { useId } from "preact/hooks";
import { parseExactly } from "../api/json";
import type { Fields } from "../api/types";
import { Button, IconButton } from "./Button";
import { Choice, Suggestions } from "./Form";

const TYPES = ["text", "number", "boolean", "JSON"] as const;
export type PairType = (typeof TYPES)[number];

export interface Pair {
  name: string;
  type: PairType;
  text: string;
}

const SHAPES: Record<PairType, RegExp> = {
  text: /^/,
  number: /^\s*-?\d/,
  boolean: /^\s*(true|false)\s*$/,
  JSON: /^/,
};

function valueOf({ name, type, text }: Pair): unknown {
  if (type === "text") return text;
  try {
    if (SHAPES[type].test(text)) return parseExactly(text);
  } catch {
    // The sentence below says more than the parser's would.
  }
  const wanted = { number: "a number", boolean: "true or false", JSON: "JSON" }[type];
  throw new Error(`The value of “${name}” must be ${wanted}.`);
}

/** Throws a sentence if a pair is not what its type says. */
export function toFields(pairs: Pair[]): Fields {
  const fields = new Map<string, unknown>();
  for (const pair of pairs.filter(({ name, text }) => name || text)) {
    if (!pair.name) throw new Error(`The value “${pair.text}” needs a name.`);
    if (fields.has(pair.name)) throw new Error(`“${pair.name}” is given twice.`);
    fields.set(pair.name, valueOf(pair));
  }
  return Object.fromEntries(fields);
}

export function toPairs(fields: Fields): Pair[] {
  return Object.entries(fields).map(([name, value]) => {
    if (typeof value === "string") return { name, type: "text", text: value };
    const type = TYPES.find((type) => type === typeof value) ?? "JSON";
    return { name, type, text: JSON.stringify(value) };
  });
}

/** Reads pairs from an address, which may have been cut short or mistyped. */
export function parsePairs(json: string): Pair[] {
  try {
    return (JSON.parse(json) as Pair[]).filter(
      ({ name, type, text }) =>
        typeof name === "string" && typeof text === "string" && TYPES.includes(type),
    );
  } catch {
    return [];
  }
}

interface Props {
  legend: string;
  noun: string;
  pairs: Pair[];
  onChange: (pairs: Pair[]) => void;
  /** Names to suggest, each with the type that it takes. */
  known?: Record<string, PairType>;
}

export function Pairs({ legend, noun, pairs, onChange, known = {} }: Props): VNode {
  const namesId = useId();
  const types = new Map(Object.entries(known));
  return (
    <fieldset class="pairs">
      <legend>{legend}</legend>
      <Suggestions id={namesId} options={[...types.keys()]} />
      {pairs.map((pair, index) => {
        const change = (part: Partial<Pair>) => onChange(pairs.with(index, { ...pair, ...part }));
        const which = `${noun} ${index + 1}`;
        return (
          <div class="pair" key={index}>
            <input
              aria-label={`Name of ${which}`}
              placeholder="name"
              list={namesId}
              value={pair.name}
              onInput={({ currentTarget: { value: name } }) =>
                change({ name, type: types.get(name) ?? pair.type })
              }
            />
            <input
              aria-label={`Value of ${which}`}
              placeholder="value"
              value={pair.text}
              onInput={(event) => change({ text: event.currentTarget.value })}
            />
            <Choice
              aria-label={`Type of ${which}`}
              options={TYPES}
              value={pair.type}
              onChoose={(type) => change({ type: type as PairType })}
            />
            <IconButton
              icon={X}
              label={`Remove ${which}`}
              onClick={() => onChange(pairs.toSpliced(index, 1))}
            />
          </div>
        );
      })}
      <Button
        icon={Plus}
        onClick={() => onChange([...pairs, { name: "", type: "text", text: "" }])}
      >
        Add {noun}
      </Button>
    </fieldset>
  );
}
