import type { VNode } from "preact";
import { DEFAULT_EXCHANGE } from "../../api/paths";
import type { SettingValue } from "../../api/types";
import { Choice, Field, Input, type Option, Select, type Ties, type Values } from "../../ui/Form";
import type { Setting } from "./settings";

type Units = [factor: number, name: string][];

const TIMES: Units = [
  [1, "ms"],
  [1000, "seconds"],
  [60_000, "minutes"],
  [3_600_000, "hours"],
  [86_400_000, "days"],
];
const SIZES: Units = [
  [1, "bytes"],
  [2 ** 10, "KiB"],
  [2 ** 20, "MiB"],
  [2 ** 30, "GiB"],
];
const SWITCH: Option[] = [
  ["", "Default"],
  ["true", "On"],
  ["false", "Off"],
];
const OVERFLOWS: Option[] = [
  ["", "Default"],
  ["reject-publish", "reject-publish: refuse the new job"],
  ["reject-publish-dlx", "reject-publish-dlx: refuse it, and dead-letter it"],
  ["drop-head", "drop-head: drop the job at the front"],
];

/** What a `SettingField` holds. An empty one gives null, which means the default. */
export function settingValue({ name, kind }: Setting, values: Values): SettingValue {
  const text = values(name);
  const amount = (field: string) =>
    Math.round(Number(values(field)) * Number(values(`${field}-unit`)));
  if (text === "") return null;
  switch (kind) {
    case "count":
      return Number(text);
    case "duration":
    case "size":
      return amount(name);
    case "rate":
      return { count: Number(text), period: amount(`${name}-period`) };
    case "switch":
      return text === "true";
    case "exchange":
      return text === DEFAULT_EXCHANGE ? "" : text;
    case "text":
    case "overflow":
      return text;
  }
}

export function SettingField({ setting, value }: { setting: Setting; value: SettingValue }): VNode {
  const { name, label, kind, hint } = setting;
  const text = value === null || typeof value === "object" ? "" : String(value);
  const common = { name, label, hint };
  switch (kind) {
    case "count":
      return <Input {...common} type="number" min={0} defaultValue={text} />;
    case "text":
      return <Input {...common} defaultValue={text} />;
    case "exchange":
      return (
        <Input
          {...common}
          hint={`${hint} The default exchange is ${DEFAULT_EXCHANGE}.`}
          defaultValue={value === "" ? DEFAULT_EXCHANGE : text}
        />
      );
    case "switch":
    case "overflow":
      return <Select {...common} options={kind === "switch" ? SWITCH : OVERFLOWS} value={text} />;
    case "duration":
    case "size":
      return (
        <Field label={label} hint={hint}>
          {(ties) => (
            <div class="joined">
              <Amount
                {...ties}
                name={name}
                label={label}
                units={kind === "size" ? SIZES : TIMES}
                value={typeof value === "number" ? value : undefined}
              />
            </div>
          )}
        </Field>
      );
    case "rate": {
      const rate = typeof value === "object" ? value : null;
      return (
        <Field label={label} hint={hint}>
          {(ties) => (
            <div class="joined">
              <input
                {...ties}
                name={name}
                type="number"
                min={1}
                defaultValue={String(rate?.count ?? "")}
              />
              every
              <Amount
                name={`${name}-period`}
                label="Period"
                units={TIMES}
                value={rate?.period ?? 1000}
              />
            </div>
          )}
        </Field>
      );
    }
  }
}

interface AmountProps extends Partial<Ties> {
  name: string;
  label: string;
  units: Units;
  value?: number;
}

/** A number, in the largest unit that keeps it whole. */
function Amount({ name, label, units, value, ...ties }: AmountProps): VNode {
  const [factor] = (value && units.findLast(([factor]) => value % factor === 0)) || units[1]!;
  const shown = value === undefined ? "" : String(value / factor);
  return (
    <>
      <input
        {...ties}
        name={name}
        aria-label={label}
        type="number"
        min={0}
        step="any"
        defaultValue={shown}
      />
      <Choice
        name={`${name}-unit`}
        aria-label={`Unit of ${label}`}
        options={units.map(([factor, text]) => [String(factor), text])}
        value={String(factor)}
      />
    </>
  );
}
