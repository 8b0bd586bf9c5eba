import { Link2, Plus, Unlink } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useApi } from "../../api/queries";
import { path, send } from "../../api/request";
import type { Binding, Named } from "../../api/types";
import { count } from "../../format";
import { Button, IconButton } from "../../ui/Button";
import { confirm, openDialog } from "../../ui/Dialog";
import { Card, Empty, Loaded } from "../../ui/Layout";
import { type Column, Table } from "../../ui/Table";
import { Badge, ExchangeLink, FieldChips, Key, QueueLink } from "../../ui/Text";
import { BindDialog, type Ends, linkPath } from "./BindDialog";

const FIRST_SHOWN = 100;

const SOURCE: Column<Binding> = {
  title: "From",
  cell: ({ vhost, source }) => <ExchangeLink vhost={vhost} name={source} />,
};

const DESTINATION: Column<Binding> = {
  title: "To",
  cell: ({ vhost, destination: name, destination_type }) =>
    destination_type === "queue" ? (
      <QueueLink vhost={vhost} name={name} />
    ) : (
      <>
        <ExchangeLink vhost={vhost} name={name} /> <Badge>exchange</Badge>
      </>
    ),
};

export function BindingsFrom({ source, url }: { source: Named; url: string }): VNode {
  return (
    <BindingCard
      title="Routes to"
      url={url}
      other={DESTINATION}
      ends={{ vhost: source.vhost, source: source.name }}
      whyNone="Bind a queue, or what is published here reaches none."
    />
  );
}

export function BindingsInto({
  kind,
  target,
  url,
}: {
  kind: Binding["destination_type"];
  target: Named;
  url: string;
}): VNode {
  return (
    <BindingCard
      title="Receives from"
      url={url}
      other={SOURCE}
      ends={{ vhost: target.vhost, destination: target.name, destination_type: kind }}
      whyNone={`No exchange passes its messages on to this ${kind}.`}
    />
  );
}

interface CardProps {
  title: string;
  url: string;
  other: Column<Binding>;
  ends: Ends;
  whyNone: string;
}

function BindingCard({ title, url, other, ends, whyNone }: CardProps): VNode {
  const bindings = useApi<Binding[]>(url, {}, 10_000);
  const [shown, setShown] = useState(FIRST_SHOWN);
  const add = (
    <Button icon={Plus} onClick={() => openDialog(<BindDialog {...ends} />)}>
      Add binding
    </Button>
  );
  const hasArguments = bindings.data?.some((binding) => Object.keys(binding.arguments).length > 0);
  const columns: (Column<Binding> | false)[] = [
    other,
    { title: "Key", cell: (binding) => <Key>{binding.routing_key}</Key> },
    Boolean(hasArguments) && {
      title: "Arguments",
      cell: (binding) => <FieldChips fields={binding.arguments} />,
    },
    {
      title: "Actions",
      kind: "control",
      cell: (binding) =>
        binding.source && (
          <IconButton icon={Unlink} label="Unbind" onClick={() => unbind(binding)} />
        ),
    },
  ];
  return (
    <Card title={title} actions={add}>
      <Loaded from={bindings}>
        {(all) => (
          <>
            {all.length > 0 ? (
              <Table rows={all.slice(0, shown)} columns={columns} rowKey={bindingPath} />
            ) : (
              <Empty icon={Link2} title="No bindings">
                {whyNone}
              </Empty>
            )}
            {all.length > shown && (
              <footer>
                <Button onClick={() => setShown(shown * 4)}>
                  Show more of the {count(all.length)}
                </Button>
              </footer>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}

function bindingPath(binding: Binding): string {
  return linkPath(binding) + path`/${binding.properties_key}`;
}

function unbind(binding: Binding): void {
  confirm({
    title: "Remove this binding?",
    verb: "Unbind",
    consequence: `“${binding.destination}” will no longer get messages from “${binding.source}” by the key “${binding.routing_key}”.`,
    async action() {
      await send("DELETE", bindingPath(binding));
      return "Binding removed.";
    },
  });
}
