import { Plus, ScrollText } from "lucide-preact";
import type { VNode } from "preact";
import { useLocalList } from "../../api/lists";
import { scoped } from "../../api/paths";
import { send } from "../../api/request";
import { useMay } from "../../api/session";
import type { Policy } from "../../api/types";
import { linkTo, param } from "../../route";
import { Button } from "../../ui/Button";
import { confirm, openDialog } from "../../ui/Dialog";
import { Empty, PageHeader, Tabs } from "../../ui/Layout";
import { Listing } from "../../ui/Listing";
import { FieldChips, Key, Name } from "../../ui/Text";
import { namedKey, useVhostColumn } from "../../ui/vhosts";
import { actionsColumn } from "./actionsColumn";
import { PolicyDialog, type PolicyList, policyPath } from "./PolicyDialog";

export function PoliciesPage(): VNode {
  const isOperators = param("tab") === "operator";
  const list = isOperators ? "operator-policies" : "policies";
  const mayEdit = useMay()(isOperators ? "administrator" : "policymaker");
  return (
    <>
      <PageHeader
        title="Policies"
        about="Settings for every queue whose name matches. Of those that match, the highest priority wins."
      >
        {mayEdit && (
          <Button
            tone="primary"
            icon={Plus}
            onClick={() => openDialog(<PolicyDialog list={list} />)}
          >
            New {isOperators && "operator "}policy
          </Button>
        )}
      </PageHeader>
      <Tabs
        label="Kind"
        tabs={[
          { text: "Ordinary", href: linkTo("policies"), isCurrent: !isOperators },
          {
            text: "Operator",
            href: linkTo("policies", { tab: "operator" }),
            isCurrent: isOperators,
          },
        ]}
      />
      <Listing
        list={useLocalList<Policy>(scoped(list), ({ name, pattern }) => [name, pattern])}
        nouns="policies"
        rowKey={namedKey}
        columns={[
          {
            title: "Name",
            cell: ({ name }) => (
              <b>
                <Name>{name}</Name>
              </b>
            ),
          },
          useVhostColumn(),
          { title: "Pattern", cell: pattern },
          {
            title: "Applies to",
            isMinor: true,
            cell: (policy) => policy["apply-to"].replace("_", " "),
          },
          {
            title: "Definition",
            isMinor: true,
            cell: ({ definition }) => <FieldChips fields={definition} />,
          },
          { title: "Priority", kind: "number", isMinor: true, cell: ({ priority }) => priority },
          mayEdit &&
            actionsColumn<Policy>(
              (policy) => remove(list, policy),
              (policy) => <PolicyDialog list={list} old={policy} />,
            ),
        ]}
        empty={
          <Empty icon={ScrollText} title="No policies yet">
            {isOperators
              ? "An operator policy sets limits that no program or ordinary policy can raise."
              : "A policy gives settings to many queues at once, with no change to their programs."}
          </Empty>
        }
      />
    </>
  );
}

function pattern(policy: Policy): VNode {
  const list = policy["apply-to"] === "exchanges" ? "exchanges" : "queues";
  return (
    <a
      href={linkTo(list, { in: policy.vhost, search: policy.pattern, regex: 1 })}
      title={`Show the ${list} that match`}
    >
      <Key>{policy.pattern}</Key>
    </a>
  );
}

function remove(list: PolicyList, policy: Policy): void {
  confirm({
    title: `Delete “${policy.name}”?`,
    verb: "Delete policy",
    consequence:
      "Its queues and exchanges go back to their own settings, or to the next policy that matches.",
    async action() {
      await send("DELETE", policyPath(list, policy));
      return "Policy deleted.";
    },
  });
}
