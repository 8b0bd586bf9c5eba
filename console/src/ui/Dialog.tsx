import { signal } from "@preact/signals";
import { type ComponentChildren, Fragment, type VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Action, useAction } from "./action";
import { Button } from "./Button";
import { Form, type Values } from "./Form";
import { Notice } from "./Layout";

const current = signal<VNode | null>(null);

export function openDialog(dialog: VNode): void {
  current.value = dialog;
}

export function closeDialog(): void {
  current.value = null;
}

/** Dialogs live apart from the pages, so that a refresh of a list cannot disturb one. */
export function DialogHost(): VNode {
  useEffect(() => {
    addEventListener("hashchange", closeDialog);
    return () => {
      removeEventListener("hashchange", closeDialog);
      closeDialog();
    };
  }, []);
  return <Fragment>{current.value}</Fragment>;
}

interface ModalProps {
  label: string;
  kind: "form" | "drawer" | "palette";
  onClose: () => void;
  children: ComponentChildren;
}

export function Modal({ label, kind, onClose, children }: ModalProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => {
      // Closing it, and not just removing it, gives the focus back, unless that place has gone.
      element?.close();
      const focused = document.activeElement;
      if (focused === document.body || element?.contains(focused))
        document.querySelector("main")?.focus({ preventScroll: true });
    };
  }, []);
  return (
    <dialog
      ref={dialog}
      class={kind}
      aria-label={label}
      closedby={kind === "form" ? "closerequest" : "any"}
      onCancel={onClose}
    >
      {children}
    </dialog>
  );
}

interface FormProps {
  title: string;
  verb: string;
  isDestructive?: boolean;
  isDisabled?: boolean;
  action: (values: Values) => ReturnType<Action>;
  children: ComponentChildren;
}

/** A form that stays open, with the reason, if the server refuses it. */
export function FormDialog(props: FormProps): VNode {
  const { title, verb, isDestructive, isDisabled, action, children } = props;
  const self = useRef(current.peek());
  const { run, isPending, error } = useAction(() => {
    if (current.peek() === self.current) closeDialog();
  });
  return (
    <Modal label={title} kind="form" onClose={closeDialog}>
      <Form onSubmit={(values) => run(() => action(values))}>
        <h2>{title}</h2>
        <div class="fields">{children}</div>
        <footer>
          {error && <Notice tone="bad">{error.message}</Notice>}
          <Button onClick={closeDialog}>Cancel</Button>
          <Button
            type="submit"
            tone={isDestructive ? "destructive" : "primary"}
            disabled={isDisabled}
            aria-busy={isPending}
          >
            {verb}
          </Button>
        </footer>
      </Form>
    </Modal>
  );
}

interface Question {
  title: string;
  verb: string;
  consequence: ComponentChildren;
  /** A name that must be typed first, where much would be lost. */
  typed?: string;
  isDestructive?: boolean;
  action: Action;
}

/** Asks first. The focus starts on Cancel, so a stray Enter does nothing. */
export function confirm(question: Question): void {
  openDialog(<Confirmation {...question} />);
}

function Confirmation({ consequence, typed, ...form }: Question): VNode {
  const [text, setText] = useState("");
  return (
    <FormDialog isDestructive {...form} isDisabled={typed !== undefined && text !== typed}>
      <p>{consequence}</p>
      {typed !== undefined && (
        <label class="field">
          <span>Type its name to confirm</span>
          <input value={text} onInput={(event) => setText(event.currentTarget.value)} />
        </label>
      )}
    </FormDialog>
  );
}
