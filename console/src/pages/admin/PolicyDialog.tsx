import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { get, path, send } from "../../api/request";
import type { Named, Policy } from "../../api/types";
import { sentence } from "../../format";
import { FormDialog } from "../../ui/Dialog";
import { Input, type Option, Select, type Values } from "../../ui/Form";
import { Notice } from "../../ui/Layout";
import { type Pair, Pairs, type PairType, toFields, toPairs } from "../../ui/Pairs";
import { VhostField } from "../../ui/vhosts";

const KEYS: Record<string, PairType> = {
  "max-length": "number",
  "max-length-bytes": "number",
  overflow: "text",
  "message-ttl": "number",
  expires: "number",
  "dead-letter-exchange": "text",
  "dead-letter-routing-key": "text",
  "delivery-limit": "number",
  "consumer-timeout": "number",
  "alternate-exchange": "text",
  "max-attempts": "number",
  backoff: "number",
  "max-backoff": "number",
  "time-limit": "number",
  lease: "number",
  rate: "JSON",
  "max-running": "number",
  "max-running-per-group": "number",
  "max-priority": "number",
  "single-active-consumer": "boolean",
  paused: "boolean",
  deduplicate: "boolean",
  "result-ttl": "number",
};

const TARGETS: Option[] = [
  "queues",
  "exchanges",
  ["all", "queues and exchanges"],
  ["classic_queues", "classic queues"],
  ["quorum_queues", "quorum queues"],
  "streams",
];

export type PolicyList = "policies" | "operator-policies";

export function policyPath(list: PolicyList, { vhost, name }: Named): string {
  return path`${list}/${vhost}/${name}`;
}

export function PolicyDialog({ list, old }: { list: PolicyList; old?: Policy }): VNode {
  const [pairs, setPairs] = useState<Pair[]>(
    old ? toPairs(old.definition) : [{ name: "", type: "text", text: "" }],
  );
  async function save(values: Values): Promise<string> {
    const policy = old ?? { vhost: values("vhost"), name: values("name") };
    if (
      !old &&
      (await get<Policy[]>(path`${list}/${policy.vhost}`)).some(({ name }) => name === policy.name)
    ) {
      throw new Error("There is already a policy with this name.");
    }
    const { notes } = await send<{ notes: string[] }>("PUT", policyPath(list, policy), {
      pattern: values("pattern"),
      "apply-to": values("target"),
      priority: Number(values("priority")),
      definition: toFields(pairs),
    });
    return ["Policy saved.", ...notes.map(sentence)].join(" ");
  }
  return (
    <FormDialog title={old ? `Edit “${old.name}”` : "New policy"} verb="Save" action={save}>
      {!old && <Input label="Name" name="name" required />}
      {!old && <VhostField />}
      <Input
        class="code"
        label="Pattern"
        name="pattern"
        required
        defaultValue={old?.pattern}
        hint="A regular expression, such as ^orders\."
      />
      <Select label="Applies to" name="target" options={TARGETS} value={old?.["apply-to"]} />
      <Input
        label="Priority"
        name="priority"
        type="number"
        defaultValue={String(old?.priority ?? 0)}
      />
      <Pairs legend="Definition" noun="key" pairs={pairs} onChange={setPairs} known={KEYS} />
      <Notice tone="warn">
        This applies at once. A length limit or a time to live, in milliseconds, can discard jobs
        that are waiting.
      </Notice>
    </FormDialog>
  );
}
