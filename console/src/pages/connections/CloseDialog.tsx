import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { path, request } from "../../api/request";
import { CurrentUser, useMay } from "../../api/session";
import type { Connection } from "../../api/types";
import { go, linkTo, pageName } from "../../route";
import { FormDialog } from "../../ui/Dialog";
import { Input, type Values } from "../../ui/Form";
import { Name } from "../../ui/Text";

export function useMayClose(): (connection: Connection) => boolean {
  const [user, may] = [useContext(CurrentUser), useMay()];
  return (connection) => may("administrator") || connection.user === user.name;
}

export function CloseDialog({ connection }: { connection: Connection }): VNode {
  async function close(values: Values): Promise<string> {
    // A header is bytes, one for each letter of this string.
    const reason = String.fromCharCode(...new TextEncoder().encode(values("reason")));
    await request("DELETE", path`connections/${connection.name}`, {
      headers: { "X-Reason": reason },
    });
    if (pageName.value === "connection") go(linkTo("connections"));
    return "Connection closed.";
  }
  return (
    <FormDialog title="Close this connection?" verb="Close connection" isDestructive action={close}>
      <p>
        <b>
          <Name>{connection.user_provided_name || connection.name}</Name>
        </b>{" "}
        is cut off, and the jobs that it holds may run again. Most clients reconnect by themselves.
      </p>
      <Input
        label="Reason"
        name="reason"
        maxLength={120}
        required
        defaultValue="Closed from the console"
        hint="An AMQP client is told this."
      />
    </FormDialog>
  );
}
