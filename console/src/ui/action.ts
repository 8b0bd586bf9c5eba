import { useMutation } from "@tanstack/preact-query";
import { noticeLogout, queries } from "../api/queries";
import { announce } from "./Toasts";

/** Changes something on the server, and gives a sentence that says what was done. */
export type Action = () => Promise<string | void>;

interface Running {
  run: (action: Action) => void;
  isPending: boolean;
  error: Error | null;
}

/** Runs one action at a time. With `onDone`, the caller shows errors itself. */
export function useAction(onDone?: () => void): Running {
  const { mutate, isPending, error } = useMutation({
    mutationFn: (action: Action) => action(),
    onSuccess(outcome) {
      if (outcome) announce(outcome);
      onDone?.();
    },
    onError(error) {
      noticeLogout(error);
      if (!onDone) announce(error.message, true);
    },
    onSettled: () => void queries.invalidateQueries({ queryKey: ["api"] }),
  });
  return { run: (action) => void (isPending || mutate(action)), isPending, error };
}
