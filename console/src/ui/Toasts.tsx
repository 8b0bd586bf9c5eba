import { signal } from "@preact/signals";
import { CircleAlert, CircleCheck, X } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { IconButton } from "./Button";

const SHOWN_MS = 4000;
const MORE_MS_A_LETTER = 60;
const toast = signal<{ text: string; isError: boolean } | null>(null);

/** Says how an action went. An error stays until it is dismissed. */
export function announce(text: string, isError = false): void {
  const shown = (toast.value = { text, isError });
  if (!isError)
    setTimeout(() => toast.value === shown && dismiss(), SHOWN_MS + text.length * MORE_MS_A_LETTER);
}

export function dismiss(): void {
  toast.value = null;
}

export function Toasts(): VNode {
  const shown = toast.value;
  const layer = useRef<HTMLDivElement>(null);
  useEffect(() => {
    // Showing it again puts it above any dialog that has opened since.
    layer.current?.hidePopover();
    layer.current?.showPopover();
  }, [shown]);
  return (
    <div class="toasts" role="status" popover="manual" ref={layer}>
      {shown && (
        <div class={`toast ${shown.isError ? "bad" : "good"}`}>
          {shown.isError ? <CircleAlert size={17} /> : <CircleCheck size={17} />}
          <span>{shown.text}</span>
          <IconButton icon={X} label="Dismiss" onClick={dismiss} />
        </div>
      )}
    </div>
  );
}
