import { ChevronRight, ChevronsLeft, Inbox, RotateCcw, Search, Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { queuePath } from "../../api/paths";
import { useApi } from "../../api/queries";
import type { Job, Queue } from "../../api/types";
import { go, linkWith, param } from "../../route";
import { useAction } from "../../ui/action";
import { Button } from "../../ui/Button";
import { Form } from "../../ui/Form";
import { Empty, Loaded, Tabs } from "../../ui/Layout";
import { type Column, Table } from "../../ui/Table";
import { queueLink } from "../../ui/Text";
import { countByState, type State, STATE_TITLES, STATES } from "../overview/Activity";
import { confirmDelete, confirmRetryAll, retry } from "./actions";
import { jobColumns } from "./columns";
import { JobDrawer } from "./JobDrawer";

const WHY_NONE: Record<State, string> = {
  waiting: "Jobs wait here until a worker takes them.",
  running: "A job is running from its delivery until its worker settles it.",
  delayed: "Jobs that are published for later are here, and so are those that wait for a retry.",
  dead: "A job that is out of attempts is kept here, with its errors, until someone acts.",
};

export function JobsTab({ queue }: { queue: Queue }): VNode {
  const state = STATES.find((state) => state === param("state")) ?? "waiting";
  const counts = countByState(queue, queue.leveret);
  const id = param("job");
  return (
    <section class="card">
      <header>
        <Tabs
          label="State"
          kind="segments"
          tabs={STATES.map((other) => ({
            text: STATE_TITLES[other],
            href: queueLink(queue, { tab: "jobs", state: other }),
            isCurrent: other === state,
            total: counts[other],
          }))}
        />
        <Form class="search" onSubmit={(values) => go(linkWith({ job: values("id").trim() }))}>
          <Search size={15} />
          <input
            type="search"
            name="id"
            aria-label="Find a job by its id"
            placeholder="Find a job by its id"
          />
        </Form>
      </header>
      <Jobs key={state + param("from")} queue={queue} state={state} />
      {id && <JobDrawer key={id} queue={queue} id={id} />}
    </section>
  );
}

function Jobs({ queue, state }: { queue: Queue; state: State }): VNode {
  const from = param("from");
  const params = { state, from, limit: 25, truncate: 200 };
  const page = useApi<{ jobs: Job[]; next: string | null }>(`${queuePath(queue)}/jobs`, params);
  const [ticked, setTicked] = useState<string[]>([]);
  const tick: Column<Job> = {
    title: "Select",
    kind: "control",
    cell: ({ id }) => (
      <input
        type="checkbox"
        aria-label={`Select job ${id}`}
        checked={ticked.includes(id)}
        onChange={() =>
          setTicked(ticked.includes(id) ? ticked.filter((other) => other !== id) : [...ticked, id])
        }
      />
    ),
  };
  return (
    <Loaded from={page}>
      {({ jobs, next }) => (
        <>
          {state === "dead" && jobs.length > 0 && (
            <DeadActions queue={queue} ids={ticked} onDone={() => setTicked([])} />
          )}
          {jobs.length > 0 ? (
            <Table
              rows={jobs}
              rowKey={(job) => job.id}
              columns={[state === "dead" && tick, ...jobColumns(state)]}
            />
          ) : (
            <Empty icon={Inbox} title={`No ${from ? "more " : ""}${state} jobs`}>
              {WHY_NONE[state]}
            </Empty>
          )}
          {(from || next) && (
            <footer>
              <Button
                icon={ChevronsLeft}
                disabled={!from}
                onClick={() => go(linkWith({ from: undefined }))}
              >
                First page
              </Button>
              <Button
                icon={ChevronRight}
                disabled={!next}
                onClick={() => go(linkWith({ from: next ?? undefined }))}
              >
                Next page
              </Button>
            </footer>
          )}
        </>
      )}
    </Loaded>
  );
}

/** A selection never turns into "all" by itself, even if its jobs have left the list. */
function DeadActions({
  queue,
  ids,
  onDone,
}: {
  queue: Queue;
  ids: string[];
  onDone: () => void;
}): VNode {
  const { run } = useAction();
  const hasSelection = ids.length > 0;
  const which = hasSelection ? `${ids.length} selected` : "all";
  const retrySelected = () => run(() => retry(queue, { ids }).finally(onDone));
  return (
    <div class="toolbar">
      <Button
        icon={RotateCcw}
        onClick={hasSelection ? retrySelected : () => confirmRetryAll(queue)}
      >
        Retry {which}
      </Button>
      <Button
        icon={Trash2}
        tone="danger"
        onClick={() => confirmDelete(queue, hasSelection ? { ids } : { all: true }, onDone)}
      >
        Delete {which}
      </Button>
      {hasSelection && (
        <Button tone="quiet" onClick={onDone}>
          Select none
        </Button>
      )}
    </div>
  );
}
