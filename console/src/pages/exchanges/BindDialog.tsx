import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useSettled } from "../../api/lists";
import { SELDOM_MS, useApi } from "../../api/queries";
import { path, send } from "../../api/request";
import type { Binding, Named, Page } from "../../api/types";
import { FormDialog } from "../../ui/Dialog";
import { Input, Select, type Values } from "../../ui/Form";
import { type Pair, Pairs, toFields } from "../../ui/Pairs";

type Link = Pick<Binding, "vhost" | "source" | "destination" | "destination_type">;
/** The ends of a new binding that are known already. */
export type Ends = Partial<Link> & { vhost: string };

export function linkPath({ vhost, source, destination, destination_type }: Link): string {
  return path`bindings/${vhost}/e/${source}/${destination_type.charAt(0)}/${destination}`;
}

export function BindDialog(ends: Ends): VNode {
  const { vhost } = ends;
  const [kind, setKind] = useState(ends.destination_type ?? "queue");
  const [pairs, setPairs] = useState<Pair[]>([]);

  async function bind(values: Values): Promise<string> {
    const { source = values("source"), destination = values("destination") } = ends;
    const url = linkPath({ vhost, source, destination, destination_type: kind });
    await send("POST", url, { routing_key: values("key"), arguments: toFields(pairs) });
    return "Binding added.";
  }

  return (
    <FormDialog title="New binding" verb="Bind" action={bind}>
      {ends.source === undefined && (
        <NameInput label="From exchange" name="source" list={path`exchanges/${vhost}`} />
      )}
      {ends.destination === undefined && (
        <>
          <Select
            label="Bind"
            options={[
              ["queue", "A queue"],
              ["exchange", "Another exchange"],
            ]}
            value={kind}
            onChoose={(chosen) => setKind(chosen as typeof kind)}
          />
          <NameInput label={`To ${kind}`} name="destination" list={path`${kind}s/${vhost}`} />
        </>
      )}
      <Input
        label="Key"
        name="key"
        hint="On a topic exchange, * stands for one word and # for any number, as in order.*.paid."
      />
      <Pairs
        legend="Arguments"
        noun="argument"
        pairs={pairs}
        onChange={setPairs}
        known={{ "x-match": "text" }}
      />
    </FormDialog>
  );
}

/** Suggests the names in a list that contain what has been typed. */
function NameInput({ list, ...field }: { label: string; name: string; list: string }): VNode {
  const [text, setText] = useState("");
  const params = { page: 1, page_size: 20, name: useSettled(text), columns: "name" };
  const found = useApi<Page<Named>>(list, params, SELDOM_MS).data?.items ?? [];
  return (
    <Input
      {...field}
      required
      options={found.map(({ name }) => name).filter(Boolean)}
      onInput={(event) => setText(event.currentTarget.value)}
    />
  );
}
