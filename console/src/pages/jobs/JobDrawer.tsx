import { Ban, Play, RotateCcw, Trash2, X } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useApi } from "../../api/queries";
import type { Job, Message, Named } from "../../api/types";
import { moment, relative } from "../../format";
import { go, linkWith } from "../../route";
import { useAction } from "../../ui/action";
import { Button, IconButton } from "../../ui/Button";
import { Modal } from "../../ui/Dialog";
import { Facts, Loaded, Notice } from "../../ui/Layout";
import { Badge, ExchangeLink, fieldFacts, Key, Name, Time } from "../../ui/Text";
import { confirmCancel, confirmDelete, jobPath, retry } from "./actions";
import { Body } from "./Body";
import { ProgressBar } from "./columns";

const close = (): void => go(linkWith({ job: undefined }));
const when = (time?: number | null) => time != null && `${moment(time)} (${relative(time)})`;

export function JobDrawer({ queue, id }: { queue: Named; id: string }): VNode {
  const reading = useApi<Job>(jobPath(queue, id));
  // A job that finishes while it is being read should not vanish from the screen.
  const { data: job, error } = reading;
  return (
    <Modal label={`Job ${id}`} kind="drawer" onClose={close}>
      <header>
        <h2>
          Job <span class="id">{id}</span>
        </h2>
        {job && !error && <Badge tone={job.state}>{job.state}</Badge>}
        {job?.cancelling && !error && <Badge tone="warn">told to stop</Badge>}
        <IconButton icon={X} label="Close" onClick={close} />
      </header>
      {job && error && <Notice tone="warn">{error.message} This is how it was last seen.</Notice>}
      {job && !error && <Actions queue={queue} job={job} />}
      <Loaded from={job ? { data: job, error: null } : reading}>
        {(job) => <Details queue={queue} job={job} />}
      </Loaded>
    </Modal>
  );
}

function Actions({ queue, job }: { queue: Named; job: Job }): VNode {
  const { run, error } = useAction(() => undefined);
  const which = { ids: [job.id] };
  const again = () => run(() => retry(queue, which));
  return (
    <>
      <div class="actions">
        {job.state === "dead" && (
          <>
            <Button icon={RotateCcw} onClick={again}>
              Retry
            </Button>
            <Button icon={Trash2} tone="danger" onClick={() => confirmDelete(queue, which, close)}>
              Delete
            </Button>
          </>
        )}
        {job.state === "delayed" && (
          <Button icon={Play} onClick={again}>
            Run now
          </Button>
        )}
        {["waiting", "delayed", "running"].includes(job.state) && (
          <Button icon={Ban} tone="danger" onClick={() => confirmCancel(queue, job)}>
            Cancel job
          </Button>
        )}
      </div>
      {error && <Notice tone="bad">{error.message}</Notice>}
    </>
  );
}

function Details({ queue, job }: { queue: Named; job: Job }): VNode {
  const { message, progress, result, errors } = job;
  return (
    <>
      <Facts
        facts={[
          ["Progress", progress && <ProgressBar {...progress} />],
          ["Attempts", job.attempts],
          ["Published", when(message?.published_at)],
          ["Due", when(job.due_at)],
          ["Started", when(job.started_at)],
          ["Finished", when(job.finished_at)],
          ["Exchange", message && <ExchangeLink vhost={queue.vhost} name={message.exchange} />],
          ["Routing key", message && <Key>{message.routing_key}</Key>],
          ["Group", message?.group ? <Name>{message.group}</Name> : null],
        ]}
      />
      {message && <Body title="Body" {...message} />}
      {result && <Body title="Result" {...result} />}
      {errors.length > 0 && <Errors errors={errors} />}
      {message && <Properties {...message} />}
    </>
  );
}

const FEW_ERRORS = 3;

function Errors({ errors }: Pick<Job, "errors">): VNode {
  const [showsAll, setShowsAll] = useState(false);
  const shown = errors.toReversed().slice(0, showsAll ? undefined : FEW_ERRORS);
  return (
    <section aria-label="Errors">
      <h3>Errors</h3>
      {shown.map(({ attempt, at, reason }) => (
        <div class="error" key={`${attempt} ${at}`}>
          <small>
            Attempt {attempt}, <Time at={at} />
          </small>
          <pre>{reason || "(no reason given)"}</pre>
        </div>
      ))}
      {shown.length < errors.length && (
        <Button onClick={() => setShowsAll(true)}>Show all {errors.length}</Button>
      )}
    </section>
  );
}

function Properties({ properties: { headers = {}, ...others } }: Message): VNode {
  const parts = Object.entries({ Headers: fieldFacts(headers), Properties: fieldFacts(others) });
  return (
    <>
      {parts
        .filter(([, facts]) => facts.length > 0)
        .map(([title, facts]) => (
          <section key={title} aria-label={title}>
            <h3>{title}</h3>
            <Facts facts={facts} />
          </section>
        ))}
    </>
  );
}
