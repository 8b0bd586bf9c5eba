import { Compass, Lock } from "lucide-preact";
import type { VNode } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { useApi } from "../api/queries";
import { isUnreachable } from "../api/request";
import { useMay } from "../api/session";
import type { Overview } from "../api/types";
import { fromRabbitMq } from "../bookmarks";
import { sentence } from "../format";
import { pageName, param, redirect } from "../route";
import { DialogHost, openDialog } from "../ui/Dialog";
import { Empty, Loaded, Notice } from "../ui/Layout";
import { Toasts } from "../ui/Toasts";
import { useVhostList } from "../ui/vhosts";
import { sectionOf } from "./pages";
import { Palette } from "./Palette";
import { Sidebar } from "./Sidebar";

export function Shell(): VNode {
  const main = useRef<HTMLElement>(null);
  const vhosts = useVhostList();
  const movedTo = fromRabbitMq(pageName.value);
  useLayoutEffect(() => {
    if (movedTo) redirect(movedTo);
  }, [movedTo]);
  const place = [pageName.value, param("vhost"), param("name")].join("\n");
  useLayoutEffect(() => {
    if (!document.querySelector("dialog[open]")) main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);
  useLayoutEffect(() => {
    addEventListener("keydown", onShortcut);
    return () => removeEventListener("keydown", onShortcut);
  }, []);

  return (
    <div class="shell">
      <Sidebar />
      <main ref={main} tabIndex={-1}>
        <Warnings />
        {vhosts.data?.length === 0 && (
          <Notice>
            You have no permission in any virtual host. An administrator can give you one.
          </Notice>
        )}
        {/* Forms and tables depend on which virtual hosts there are. */}
        <Loaded from={vhosts}>{() => <CurrentPage key={place} />}</Loaded>
      </main>
      <DialogHost />
      <Toasts />
    </div>
  );
}

function onShortcut(event: KeyboardEvent): void {
  if (document.querySelector("dialog[open]")) return;
  const isSlash = event.key === "/" && !document.activeElement?.matches("input, textarea, select");
  if (!isSlash && !(event.key === "k" && (event.ctrlKey || event.metaKey))) return;
  event.preventDefault();
  const search = document.querySelector<HTMLElement>("main [type=search]");
  if (isSlash && search) search.focus();
  else openDialog(<Palette />);
}

function Warnings(): VNode {
  const alarms = useApi<Overview>("overview", {}, 10_000).data?.leveret.alarms ?? [];
  return (
    <div class="warnings" aria-live="polite">
      {isUnreachable.value && (
        <Notice tone="warn">
          <b>The server is not answering.</b> This is what it last said. The page will catch up when
          it is back.
        </Notice>
      )}
      {alarms.map(({ name, reason }) => (
        <Notice key={name + reason} tone="bad">
          <b>Alarm: {name.replaceAll("_", " ")}.</b> {sentence(reason)}
        </Notice>
      ))}
    </div>
  );
}

function CurrentPage(): VNode {
  const may = useMay();
  const [fault] = useErrorBoundary() as [unknown, unknown];
  const section = sectionOf(pageName.value);
  if (fault instanceof Error) {
    return <Notice tone="bad">This page could not be shown: {fault.message}</Notice>;
  }
  if (!section) return <Empty icon={Compass} title="There is no such page" />;
  if (!may(section.role)) {
    return (
      <Empty icon={Lock} title="This page is not open to you">
        It is for users with the tag <code>{section.role}</code>.
      </Empty>
    );
  }
  const { View } = section.item?.page === pageName.value ? section.item : section;
  return <View />;
}
