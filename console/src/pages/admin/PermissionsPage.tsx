import { KeyRound, Plus } from "lucide-preact";
import type { VNode } from "preact";
import { useLocalList } from "../../api/lists";
import { useApi } from "../../api/queries";
import { get, path, send } from "../../api/request";
import type { Permission, User } from "../../api/types";
import { scope } from "../../route";
import { Button } from "../../ui/Button";
import { confirm, FormDialog, openDialog } from "../../ui/Dialog";
import { Input, Select, type Values } from "../../ui/Form";
import { Empty, PageHeader } from "../../ui/Layout";
import { Listing } from "../../ui/Listing";
import { Key, Name } from "../../ui/Text";
import { VhostField } from "../../ui/vhosts";
import { actionsColumn } from "./actionsColumn";

const RIGHTS = [
  { right: "configure", title: "Configure", hint: "What it may declare, change and delete." },
  {
    right: "write",
    title: "Write",
    hint: "What it may publish to. The default exchange is amq.default.",
  },
  { right: "read", title: "Read", hint: "What it may consume from, look into and purge." },
] as const;

const permissionPath = (vhost: string, user: string): string => path`permissions/${vhost}/${user}`;

export function PermissionsPage(): VNode {
  const url = scope.value ? path`vhosts/${scope.value}/permissions` : "permissions";
  return (
    <>
      <PageHeader title="Permissions" about="What each user may do in each virtual host.">
        <Button tone="primary" icon={Plus} onClick={() => openDialog(<PermissionDialog />)}>
          New permission
        </Button>
      </PageHeader>
      <Listing
        list={useLocalList<Permission>(url, ({ user, vhost }) => [user, vhost])}
        nouns="permissions"
        rowKey={({ vhost, user }) => permissionPath(vhost, user)}
        columns={[
          {
            title: "User",
            cell: ({ user }) => (
              <b>
                <Name>{user}</Name>
              </b>
            ),
          },
          { title: "Virtual host", cell: ({ vhost }) => <Name>{vhost}</Name> },
          ...RIGHTS.map(({ right, title }) => ({
            title,
            isMinor: true,
            cell: (row: Permission) => <Key none="nothing">{row[right]}</Key>,
          })),
          actionsColumn(remove, (permission) => <PermissionDialog old={permission} />),
        ]}
        empty={
          <Empty icon={KeyRound} title="No permissions">
            A user may enter a virtual host only with a permission there.
          </Empty>
        }
      />
    </>
  );
}

function PermissionDialog({ old }: { old?: Permission }): VNode {
  const users = useApi<User[]>("users").data?.map(({ name }) => name) ?? [];
  async function save(values: Values): Promise<string> {
    const { vhost, user } = old ?? { vhost: values("vhost"), user: values("user") };
    const isSame = (other: Permission) => other.user === user && other.vhost === vhost;
    if (!old && (await get<Permission[]>("permissions")).some(isSame)) {
      throw new Error("This user has a permission there already. Edit that one.");
    }
    await send(
      "PUT",
      permissionPath(vhost, user),
      Object.fromEntries(RIGHTS.map(({ right }) => [right, values(right)])),
    );
    return "Permission saved.";
  }
  return (
    <FormDialog
      title={old ? `Edit “${old.user}” in “${old.vhost}”` : "New permission"}
      verb="Save"
      isDisabled={users.length === 0}
      action={save}
    >
      {!old && <Select label="User" name="user" options={users} />}
      {!old && <VhostField />}
      <p>
        Each right is a regular expression, which may match anywhere in a name. <code>.*</code>{" "}
        covers everything, <code>^jobs$</code> one name, and an empty one nothing.
      </p>
      {RIGHTS.map(({ right, title, hint }) => (
        <Input
          key={right}
          class="code"
          label={title}
          name={right}
          hint={hint}
          defaultValue={old?.[right]}
        />
      ))}
    </FormDialog>
  );
}

function remove({ user, vhost }: Permission): void {
  confirm({
    title: `Take “${user}” out of “${vhost}”?`,
    verb: "Delete permission",
    consequence: "Its consumers and connections there end at once.",
    async action() {
      await send("DELETE", permissionPath(vhost, user));
      return "Permission deleted.";
    },
  });
}
