import { Eraser, Pause, Play, Send, Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import { queuePath } from "../../api/paths";
import { send } from "../../api/request";
import type { Queue } from "../../api/types";
import { plural } from "../../format";
import { go, linkTo } from "../../route";
import { useAction } from "../../ui/action";
import { Button } from "../../ui/Button";
import { confirm, openDialog } from "../../ui/Dialog";
import { PublishDialog } from "../exchanges/PublishDialog";
import { countByState } from "../overview/Activity";
import { changeSetting } from "./changeSetting";

export function QueueActions({ queue }: { queue: Queue }): VNode {
  const { run } = useAction();
  const { paused } = queue.leveret;
  async function switchPause(): Promise<string> {
    await changeSetting(queue, "paused", !paused);
    return paused ? "Queue resumed." : "Queue paused. It takes jobs, and delivers none.";
  }
  const publish = <PublishDialog exchange={{ vhost: queue.vhost, name: "" }} queue={queue.name} />;
  return (
    <>
      <Button icon={Send} onClick={() => openDialog(publish)}>
        Publish
      </Button>
      <Button icon={paused ? Play : Pause} onClick={() => run(switchPause)}>
        {paused ? "Resume" : "Pause"}
      </Button>
      <Button icon={Eraser} tone="danger" onClick={() => purge(queue)}>
        Purge
      </Button>
      <Button icon={Trash2} tone="danger" onClick={() => remove(queue)}>
        Delete
      </Button>
    </>
  );
}

function purge(queue: Queue): void {
  const { waiting, delayed } = countByState(queue, queue.leveret);
  confirm({
    title: `Purge “${queue.name}”?`,
    verb: "Purge queue",
    consequence: `Every waiting and delayed job is lost for good: ${plural(waiting + delayed, "job")} at the last count. Running and dead jobs stay.`,
    async action() {
      await send("DELETE", `${queuePath(queue)}/contents`);
      return "Queue purged.";
    },
  });
}

function remove(queue: Queue): void {
  const jobs = Object.values(countByState(queue, queue.leveret)).reduce((sum, more) => sum + more);
  confirm({
    title: `Delete “${queue.name}”?`,
    verb: "Delete queue",
    consequence: `The queue goes for good, with its bindings and its jobs: ${plural(jobs, "job")} at the last count.`,
    typed: jobs > 0 ? queue.name : undefined,
    async action() {
      // Jobs that have come since the last count are not lost unasked.
      await send("DELETE", `${queuePath(queue)}?if-empty=${jobs === 0}`);
      go(linkTo("queues"));
      return "Queue deleted.";
    },
  });
}
