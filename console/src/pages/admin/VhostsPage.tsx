import { Boxes, Plus } from "lucide-preact";
import type { VNode } from "preact";
import { useLocalList } from "../../api/lists";
import { useApi } from "../../api/queries";
import { declare, path, send } from "../../api/request";
import type { Permission, Vhost } from "../../api/types";
import { plural } from "../../format";
import { amend, linkTo, scope } from "../../route";
import { Button } from "../../ui/Button";
import { confirm, FormDialog, openDialog } from "../../ui/Dialog";
import { Input, type Values } from "../../ui/Form";
import { Empty, PageHeader } from "../../ui/Layout";
import { Listing } from "../../ui/Listing";
import { Name } from "../../ui/Text";
import { actionsColumn } from "./actionsColumn";

export function VhostsPage(): VNode {
  const permissions = useApi<Permission[]>("permissions").data;
  const byVhost = Map.groupBy(permissions ?? [], ({ vhost }) => vhost);
  const dialog = (
    <FormDialog title="New virtual host" verb="Create virtual host" action={create}>
      <Input label="Name" name="name" required hint="You get every right in it." />
    </FormDialog>
  );
  return (
    <>
      <PageHeader
        title="Virtual hosts"
        about="Each has queues, exchanges and permissions of its own."
      >
        <Button tone="primary" icon={Plus} onClick={() => openDialog(dialog)}>
          New virtual host
        </Button>
      </PageHeader>
      <Listing
        list={useLocalList<Vhost>("vhosts", ({ name }) => [name])}
        nouns="virtual hosts"
        rowKey={({ name }) => name}
        columns={[
          {
            title: "Name",
            cell: ({ name }) => (
              <a href={linkTo("queues", { in: name })}>
                <Name>{name}</Name>
              </a>
            ),
          },
          {
            title: "Open to",
            cell: ({ name }) =>
              permissions && (
                <a href={linkTo("permissions", { in: name })}>
                  {plural(byVhost.get(name)?.length ?? 0, "user")}
                </a>
              ),
          },
          actionsColumn(remove),
        ]}
        empty={
          <Empty icon={Boxes} title="No virtual hosts">
            Make one, since every queue lives in one.
          </Empty>
        }
      />
    </>
  );
}

async function create(values: Values): Promise<string> {
  const isNew = await declare(path`vhosts/${values("name")}`, {});
  if (!isNew) throw new Error("There is already a virtual host with this name.");
  return "Virtual host created.";
}

function remove({ name }: Vhost): void {
  confirm({
    title: `Delete “${name}”?`,
    verb: "Delete virtual host",
    consequence:
      "Everything in it goes for good: queues and their jobs, exchanges, schedules, policies and permissions.",
    typed: name,
    async action() {
      await send("DELETE", path`vhosts/${name}`);
      if (scope.value === name) amend({ in: undefined });
      return "Virtual host deleted.";
    },
  });
}
