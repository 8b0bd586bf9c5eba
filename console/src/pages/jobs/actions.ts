import { queuePath } from "../../api/paths";
import { path, send } from "../../api/request";
import type { Job, Named } from "../../api/types";
import { count, plural } from "../../format";
import { confirm } from "../../ui/Dialog";

export type Selection = { ids: string[] } | { all: true };

interface Outcome {
  done: number;
  skipped: number;
  not_found: string[];
  full: boolean;
}

export const jobPath = (queue: Named, id: string): string => queuePath(queue) + path`/jobs/${id}`;

async function act(queue: Named, verb: string, past: string, which: Selection): Promise<string> {
  const outcome = await send<Outcome>("POST", `${queuePath(queue)}/dead/${verb}`, which);
  const { done, skipped, not_found: gone, full } = outcome;
  const sentences = [
    `${past} ${plural(done, "job")}.`,
    skipped > 0 && `${count(skipped)} stayed dead.`,
    gone.length > 0 && `${count(gone.length)} had already moved on.`,
    full && "The queue is full, so the rest stay as they were.",
  ].filter(Boolean);
  if (sentences.length > 1) throw new Error(sentences.join(" "));
  return sentences.join(" ");
}

export function retry(queue: Named, which: Selection): Promise<string> {
  return act(queue, "retry", "Retried", which);
}

export function confirmRetryAll(queue: Named): void {
  confirm({
    title: "Retry all dead jobs?",
    verb: "Retry all",
    isDestructive: false,
    consequence: "Each one waits in the queue again, with all its attempts.",
    action: () => retry(queue, { all: true }),
  });
}

export function confirmDelete(queue: Named, which: Selection, onDone?: () => void): void {
  confirm({
    title: `Delete ${"ids" in which ? plural(which.ids.length, "dead job") : "all dead jobs"}?`,
    verb: "Delete for good",
    consequence: "A deleted job cannot be brought back.",
    async action() {
      const outcome = await act(queue, "delete", "Deleted", which);
      onDone?.();
      return outcome;
    },
  });
}

export function confirmCancel(queue: Named, job: Job): void {
  confirm({
    title: "Cancel this job?",
    verb: "Cancel the job",
    consequence:
      job.state === "running"
        ? "Its worker is told to stop, and it is never retried."
        : "It leaves the queue, and never runs.",
    async action() {
      const { state } = await send<{ state: string }>(
        "POST",
        `${jobPath(queue, job.id)}/cancel`,
        {},
      );
      if (state === "cancelled") return "Job cancelled.";
      if (state === "running") return "The job's worker has been told to stop.";
      throw new Error(`It is too late: the job is ${state}.`);
    },
  });
}
