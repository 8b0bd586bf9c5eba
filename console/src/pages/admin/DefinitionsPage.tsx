import { Download, Upload } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { scoped } from "../../api/paths";
import { request, send } from "../../api/request";
import { bytes, count, sentence } from "../../format";
import { scope } from "../../route";
import { useAction } from "../../ui/action";
import { Button } from "../../ui/Button";
import { confirm } from "../../ui/Dialog";
import { Input } from "../../ui/Form";
import { Card, Facts, PageHeader } from "../../ui/Layout";
import { saveFile } from "../../ui/save";

interface Outcome {
  created: Record<string, number>;
  replaced: Record<string, number>;
  notes: string[];
}

export function DefinitionsPage(): VNode {
  const { run } = useAction();
  const [file, setFile] = useState<File>();
  const [outcome, setOutcome] = useState<Outcome>();
  const url = scoped("definitions");
  const where = scope.value ? `the virtual host “${scope.value}”` : "the whole server";

  async function exportAll(): Promise<void> {
    saveFile("leveret-definitions.json", await (await request("GET", url, {})).blob());
  }

  const importFile = (file: File) =>
    confirm({
      title: `Import “${file.name}”?`,
      verb: "Import",
      consequence: `Its ${bytes(file.size)} of definitions apply to ${where}. Users, permissions and policies with the same names are replaced.`,
      async action() {
        setOutcome(await send<Outcome>("POST", url, file));
        return "Definitions imported.";
      },
    });

  return (
    <>
      <PageHeader
        title="Definitions"
        about={`How ${where} is set up, as a file in RabbitMQ's format. Messages are no part of it.`}
      />
      <div class="columns">
        <Card title="Export">
          <div class="fields padded">
            <p>
              Queues, exchanges, bindings and policies.
              {!scope.value &&
                " Also virtual hosts, permissions, and users with their password hashes, so keep the file safe."}
            </p>
            <Button icon={Download} onClick={() => run(exportAll)}>
              Export
            </Button>
          </div>
        </Card>
        <Card title="Import">
          <div class="fields padded">
            <Input
              label="File"
              type="file"
              accept=".json,application/json"
              hint="From Leveret, or RabbitMQ 3 or 4. It applies whole or not at all."
              onChange={(event) => setFile(event.currentTarget.files?.[0])}
            />
            <Button icon={Upload} disabled={!file} onClick={() => file && importFile(file)}>
              Import
            </Button>
          </div>
        </Card>
      </div>
      {outcome && <Imported {...outcome} />}
    </>
  );
}

function tally(counts: Record<string, number>): string {
  const some = Object.entries(counts).filter(([, total]) => total > 0);
  return some.map(([kind, total]) => `${kind}: ${count(total)}`).join(", ") || "nothing";
}

function Imported({ created, replaced, notes }: Outcome): VNode {
  return (
    <Card title="What the import did">
      <Facts
        facts={[
          ["Created", tally(created)],
          ["Replaced", tally(replaced)],
          [
            "Notes",
            notes.length > 0 &&
              notes.map((note) => (
                <p key={note} class="warn">
                  {sentence(note)}
                </p>
              )),
          ],
        ]}
      />
    </Card>
  );
}
