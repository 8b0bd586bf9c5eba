import { Plus, Users } from "lucide-preact";
import type { VNode } from "preact";
import { useLocalList } from "../../api/lists";
import { useApi } from "../../api/queries";
import { get, path, send } from "../../api/request";
import type { Permission, User } from "../../api/types";
import { plural } from "../../format";
import { linkTo } from "../../route";
import { Button } from "../../ui/Button";
import { confirm, FormDialog, openDialog } from "../../ui/Dialog";
import { Checkbox, Input, type Values } from "../../ui/Form";
import { Empty, PageHeader } from "../../ui/Layout";
import { Listing } from "../../ui/Listing";
import { Badge, Name, None } from "../../ui/Text";
import { actionsColumn } from "./actionsColumn";

const TAGS = {
  management: "Logs in here, and sees what its permissions cover.",
  policymaker: "That, and manages policies.",
  monitoring: "Logs in here, and also sees all connections, disk and memory.",
  administrator: "All of those, and manages users, virtual hosts and permissions.",
  impersonator: "Publishes under other users' names.",
};

export function UsersPage(): VNode {
  const permissions = useApi<Permission[]>("permissions").data;
  const byUser = Map.groupBy(permissions ?? [], ({ user }) => user);
  function access({ name }: User): VNode {
    const total = byUser.get(name)?.length;
    return (
      <a href={linkTo("permissions", { in: undefined, search: name })}>
        {total
          ? plural(total, "virtual host")
          : permissions && <span class="warn">no permission yet</span>}
      </a>
    );
  }
  return (
    <>
      <PageHeader title="Users">
        <Button tone="primary" icon={Plus} onClick={() => openDialog(<UserDialog />)}>
          New user
        </Button>
      </PageHeader>
      <Listing
        list={useLocalList<User>("users", ({ name, tags }) => [name, ...tags])}
        nouns="users"
        rowKey={({ name }) => name}
        columns={[
          {
            title: "Name",
            cell: ({ name }) => (
              <b>
                <Name>{name}</Name>
              </b>
            ),
          },
          {
            title: "Tags",
            cell: ({ tags }) =>
              tags.length > 0 ? tags.map((tag) => <Badge key={tag}>{tag}</Badge>) : <None />,
          },
          { title: "May enter", isMinor: true, cell: access },
          actionsColumn(remove, (user) => <UserDialog user={user} />),
        ]}
        empty={<Empty icon={Users} title="No users" />}
      />
    </>
  );
}

function UserDialog({ user }: { user?: User }): VNode {
  const ownTags = user?.tags ?? [];
  async function save(values: Values): Promise<string> {
    const name = user?.name ?? values("name");
    if (values("password") !== values("again")) throw new Error("The two passwords differ.");
    if (!user && (await get<User[]>("users")).some((other) => other.name === name)) {
      throw new Error("There is already a user with this name.");
    }
    const tags = [
      ...ownTags.filter((tag) => !Object.hasOwn(TAGS, tag)),
      ...Object.keys(TAGS).filter(values),
    ];
    await send("PUT", path`users/${name}`, { tags, password: values("password") || undefined });
    return user ? "User saved." : "User created. It needs a permission to enter a virtual host.";
  }
  const password = { type: "password", autocomplete: "new-password", required: !user } as const;
  return (
    <FormDialog
      title={user ? `Edit “${user.name}”` : "New user"}
      verb={user ? "Save" : "Create user"}
      action={save}
    >
      {!user && <Input label="Name" name="name" required />}
      <Input
        {...password}
        label="Password"
        name="password"
        hint={user && "Leave it empty to keep the password."}
      />
      <Input {...password} label="Password again" name="again" />
      <fieldset class="fields">
        <legend>Tags</legend>
        {Object.entries(TAGS).map(([tag, hint]) => (
          <Checkbox
            key={tag}
            label={tag}
            name={tag}
            hint={hint}
            defaultChecked={ownTags.includes(tag)}
          />
        ))}
      </fieldset>
    </FormDialog>
  );
}

function remove({ name }: User): void {
  confirm({
    title: `Delete “${name}”?`,
    verb: "Delete user",
    consequence: "Its permissions go with it, and its programs are cut off at once.",
    async action() {
      await send("DELETE", path`users/${name}`);
      return "User deleted.";
    },
  });
}
