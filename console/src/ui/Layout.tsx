// The pieces that pages are laid out with.

import { CircleAlert, Info, type LucideIcon, TriangleAlert } from "lucide-preact";
import { type ComponentChildren, Fragment, type VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Reading } from "../api/queries";
import { Refusal } from "../api/request";
import { count } from "../format";
import { linkTo } from "../route";

interface Parent {
  children?: ComponentChildren;
}

interface HeaderProps extends Parent {
  title: string;
  /** The list that this page is an item of. */
  within?: [page: string, text: string];
  about?: ComponentChildren;
}

export function PageHeader({ title, within, about, children }: HeaderProps): VNode {
  useEffect(() => {
    document.title = `${title} · Leveret`;
    return () => (document.title = "Leveret");
  }, [title]);
  return (
    <header class="page-header">
      <div>
        {within && (
          <a class="within" href={linkTo(within[0])}>
            {within[1]}
          </a>
        )}
        <h1 class="name">{title}</h1>
        {about && <div class="about">{about}</div>}
      </div>
      <div class="actions">{children}</div>
    </header>
  );
}

export function Card(props: Parent & { title: string; actions?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.actions}
      </header>
      {props.children}
    </section>
  );
}

export function Notice({ tone, children }: Parent & { tone?: "bad" | "warn" }): VNode {
  const Icon = tone ? { bad: CircleAlert, warn: TriangleAlert }[tone] : Info;
  return (
    <div class={`notice ${tone ?? ""}`} role={tone === "bad" ? "alert" : "note"}>
      <Icon size={17} />
      <div>{children}</div>
    </div>
  );
}

export function Empty(props: Parent & { icon: LucideIcon; title: string }): VNode {
  return (
    <div class="empty">
      <props.icon size={26} strokeWidth={1.5} />
      <strong>{props.title}</strong>
      {props.children && <p>{props.children}</p>}
    </div>
  );
}

/** What was last read stays while the server is away, but not once it has refused. */
export function Loaded<T>(props: {
  from: Reading<T>;
  children: (data: T) => ComponentChildren;
}): VNode {
  const { data, error } = props.from;
  if (error instanceof Refusal || (error && data === undefined)) {
    return <Notice tone="bad">{error.message}</Notice>;
  }
  if (data === undefined) return <div class="loading" aria-busy="true" />;
  return <Fragment>{props.children(data)}</Fragment>;
}

/** A fact whose value is null, undefined or false is left out. */
export function Facts({ facts }: { facts: [name: string, value: ComponentChildren][] }): VNode {
  return (
    <dl class="facts">
      {facts
        .filter(([, value]) => value != null && value !== false)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export interface Tab {
  text: string;
  href: string;
  isCurrent: boolean;
  total?: number;
}

export function Tabs(props: { label: string; kind?: "tabs" | "segments"; tabs: Tab[] }): VNode {
  return (
    <nav class={props.kind ?? "tabs"} aria-label={props.label}>
      {props.tabs.map(({ text, href, isCurrent, total }) => (
        <a key={text} href={href} aria-current={isCurrent}>
          {text} {total !== undefined && <span class="total">{count(total)}</span>}
        </a>
      ))}
    </nav>
  );
}
