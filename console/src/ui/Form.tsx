import type { ComponentChildren, InputHTMLAttributes, VNode } from "preact";
import { useId } from "preact/hooks";

/** What a form's fields hold, by name. A box that is not ticked holds "". */
export type Values = (name: string) => string;

interface FormProps {
  onSubmit: (values: Values) => void;
  class?: string;
  children: ComponentChildren;
}

export function Form({ onSubmit, ...rest }: FormProps): VNode {
  return (
    <form
      {...rest}
      autocomplete="off"
      autocapitalize="off"
      spellcheck={false}
      onSubmit={(event) => {
        event.preventDefault();
        const data = new FormData(event.currentTarget);
        onSubmit((name) => (data.get(name) as string | null) ?? "");
      }}
    />
  );
}

interface Labelled {
  label: string;
  hint?: ComponentChildren;
}

/** The attributes that tie a control to its label and its hint. */
export interface Ties {
  id: string;
  "aria-describedby"?: string;
}

export function Field(props: Labelled & { children: (ties: Ties) => ComponentChildren }): VNode {
  const id = useId();
  const hintId = props.hint ? `${id}-hint` : undefined;
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      {props.children({ id, "aria-describedby": hintId })}
      {props.hint && <small id={hintId}>{props.hint}</small>}
    </div>
  );
}

type InputProps = Labelled & InputHTMLAttributes<HTMLInputElement>;

export function Input({
  label,
  hint,
  options,
  ...rest
}: InputProps & { options?: string[] }): VNode {
  return (
    <Field label={label} hint={hint}>
      {(ties) => (
        <>
          <input {...ties} list={options && `${ties.id}-options`} {...rest} />
          {options && <Suggestions id={`${ties.id}-options`} options={options} />}
        </>
      )}
    </Field>
  );
}

export function Suggestions({ id, options }: { id: string; options: string[] }): VNode {
  return (
    <datalist id={id}>
      {options.map((option) => (
        <option key={option} value={option} />
      ))}
    </datalist>
  );
}

export function Checkbox({ label, hint, ...rest }: InputProps): VNode {
  return (
    <label class="checkbox">
      <input type="checkbox" {...rest} />
      <span>
        {label} {hint && <small>{hint}</small>}
      </span>
    </label>
  );
}

/** A value, or a value and what to call it. */
export type Option = string | readonly [value: string, text: string];

interface ChoiceProps extends Partial<Ties> {
  options: readonly Option[];
  name?: string;
  "aria-label"?: string;
  /** What is chosen. Without `onChoose` it is only the first choice. */
  value?: string;
  onChoose?: (value: string) => void;
}

export function Choice({ options, value, onChoose, ...rest }: ChoiceProps): VNode {
  return (
    <select
      {...rest}
      value={onChoose && value}
      onChange={(event) => onChoose?.(event.currentTarget.value)}
    >
      {options.map((option) => {
        const [own, text] = typeof option === "string" ? [option, option] : option;
        return (
          <option key={own} value={own} {...(!onChoose && { defaultSelected: own === value })}>
            {text}
          </option>
        );
      })}
    </select>
  );
}

export function Select({ label, hint, ...rest }: Labelled & ChoiceProps): VNode {
  return (
    <Field label={label} hint={hint}>
      {(ties) => <Choice {...ties} {...rest} />}
    </Field>
  );
}
