import { Layers, Plus } from "lucide-preact";
import type { VNode } from "preact";
import { useServerList } from "../../api/lists";
import { queuePath, scoped } from "../../api/paths";
import { declare } from "../../api/request";
import type { Queue } from "../../api/types";
import { go } from "../../route";
import { Button } from "../../ui/Button";
import { FormDialog, openDialog } from "../../ui/Dialog";
import { Checkbox, Input, type Values } from "../../ui/Form";
import { Empty, PageHeader } from "../../ui/Layout";
import { Listing } from "../../ui/Listing";
import { queueLink } from "../../ui/Text";
import { namedKey, VhostField } from "../../ui/vhosts";
import { LIST_FIELDS, useQueueColumns } from "./columns";
import { SettingField, settingValue } from "./SettingField";
import { SETTING_GROUPS } from "./settings";

export function QueuesPage(): VNode {
  return (
    <>
      <PageHeader title="Queues">
        <Button tone="primary" icon={Plus} onClick={() => openDialog(<NewQueue />)}>
          New queue
        </Button>
      </PageHeader>
      <Listing
        list={useServerList<Queue>(scoped("queues"), { columns: LIST_FIELDS })}
        nouns="queues"
        takesRegex
        columns={useQueueColumns()}
        rowKey={namedKey}
        empty={
          <Empty icon={Layers} title="No queues yet">
            A queue holds jobs until a worker has done them. Make one here, or run{" "}
            <code>leveret queue declare jobs</code>.
          </Empty>
        }
      />
    </>
  );
}

async function create(values: Values): Promise<string> {
  const queue = { vhost: values("vhost"), name: values("name") };
  const given = SETTING_GROUPS.flatMap((group) => group.settings)
    .map((setting) => [setting.name, settingValue(setting, values)] as const)
    .filter(([, value]) => value !== null);
  const isNew = await declare(queuePath(queue), {
    durable: Boolean(values("durable")),
    auto_delete: Boolean(values("auto_delete")),
    arguments: {},
    leveret: { settings: Object.fromEntries(given) },
  });
  if (!isNew) throw new Error("There is already a queue with this name.");
  go(queueLink(queue));
  return "Queue created.";
}

function NewQueue(): VNode {
  return (
    <FormDialog title="New queue" verb="Create queue" action={create}>
      <Input label="Name" name="name" required />
      <VhostField />
      <Checkbox
        label="Durable"
        name="durable"
        defaultChecked
        hint="It and its jobs survive a restart."
      />
      <Checkbox
        label="Auto-delete"
        name="auto_delete"
        hint="It goes, with its jobs, when its last consumer does."
      />
      {SETTING_GROUPS.map(({ title, settings }) => (
        <details key={title}>
          <summary>{title}</summary>
          <div class="fields">
            {settings.map((setting) => (
              <SettingField key={setting.name} setting={setting} value={null} />
            ))}
          </div>
        </details>
      ))}
    </FormDialog>
  );
}
