import { Pencil } from "lucide-preact";
import type { VNode } from "preact";

import type { Queue } from "../../api/types";
import { IconButton } from "../../ui/Button";
import { FormDialog, openDialog } from "../../ui/Dialog";
import type { Values } from "../../ui/Form";
import { Card, Notice } from "../../ui/Layout";
import { FieldChips, Name, None } from "../../ui/Text";
import { changeSetting, policiesOf } from "./changeSetting";
import { SettingField, settingValue } from "./SettingField";
import { type Setting, SETTING_GROUPS, settingText } from "./settings";

interface Props {
  queue: Queue;
  setting: Setting;
}

export function SettingsTab({ queue }: { queue: Queue }): VNode {
  return (
    <>
      {policiesOf(queue).length > 0 && (
        <Notice>
          These values include what{" "}
          <b>
            <Name>{policiesOf(queue).join(" and ")}</Name>
          </b>{" "}
          sets by policy: <FieldChips fields={queue.effective_policy_definition ?? {}} />
        </Notice>
      )}
      <div class="columns">
        {SETTING_GROUPS.map(({ title, settings }) => (
          <Card key={title} title={title}>
            <ul class="settings">
              {settings.map((setting) => (
                <Row key={setting.name} queue={queue} setting={setting} />
              ))}
            </ul>
          </Card>
        ))}
      </div>
    </>
  );
}

function Row({ queue, setting }: Props): VNode {
  const value = queue.leveret.settings[setting.name] ?? null;
  return (
    <li>
      <div>
        {setting.label} <small>{setting.hint}</small>
      </div>
      {value === null ? <None>none</None> : <b class="name">{settingText(setting, value)}</b>}
      <IconButton
        icon={Pencil}
        label={`Change ${setting.label}`}
        onClick={() => openDialog(<Change queue={queue} setting={setting} />)}
      />
    </li>
  );
}

function Change({ queue, setting }: Props): VNode {
  async function save(values: Values): Promise<string> {
    await changeSetting(queue, setting.name, settingValue(setting, values));
    return "Setting saved.";
  }
  return (
    <FormDialog title="Change a setting" verb="Save" action={save}>
      <SettingField setting={setting} value={queue.leveret.settings[setting.name] ?? null} />
      <Notice tone={setting.canDiscard ? "warn" : undefined}>
        This applies at once{setting.canDiscard && ", and can discard jobs that are waiting"}. Leave
        it empty for the default.
      </Notice>
    </FormDialog>
  );
}
