import { queuePath } from "../../api/paths";
import { get, send } from "../../api/request";
import type { Queue, SettingValue } from "../../api/types";

export function policiesOf({ policy, operator_policy }: Queue): string[] {
  return [policy, operator_policy].flatMap((name) => name ?? []);
}

/** Throws a sentence if the value is saved, but a policy keeps it from having effect. */
export async function changeSetting(
  queue: Queue,
  name: string,
  value: SettingValue,
): Promise<void> {
  await send("PATCH", `${queuePath(queue)}/settings`, { [name]: value });
  if (value === null || policiesOf(queue).length === 0) return;
  const inEffect = (await get<Queue>(queuePath(queue))).leveret.settings[name];
  if (JSON.stringify(inEffect) !== JSON.stringify(value)) {
    throw new Error("This is saved, but has no effect while the queue's policy overrides it.");
  }
}
