// Small pieces of text that look the same wherever they are.

import type { ComponentChildren, VNode } from "preact";
import type { Fields, Named } from "../api/types";
import { count, field, moment, rate, relative } from "../format";
import { linkTo, type Params } from "../route";

export const DEFAULT_EXCHANGE_TITLE = "(default exchange)";

/** A name that a user chose. Its spaces are kept, and it cannot reorder the text around it. */
export function Name({ children }: { children: string }): VNode {
  return <bdi class="name">{children}</bdi>;
}

export function queueLink({ vhost, name }: Named, params?: Params): string {
  return linkTo("queue", { vhost, name, ...params });
}

export function exchangeLink({ vhost, name }: Named): string {
  return linkTo("exchange", { vhost, name });
}

export function QueueLink(queue: Named): VNode {
  return (
    <a href={queueLink(queue)}>
      <Name>{queue.name}</Name>
    </a>
  );
}

export function ExchangeLink(exchange: Named): VNode {
  return (
    <a href={exchangeLink(exchange)}>
      <Name>{exchange.name || DEFAULT_EXCHANGE_TITLE}</Name>
    </a>
  );
}

export function ConnectionLink({ name, text }: { name: string; text?: string }): VNode {
  return (
    <a href={linkTo("connection", { name })}>
      <Name>{text || name}</Name>
    </a>
  );
}

export function Badge({ tone, children }: { tone?: string; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone ?? ""}`}>{children}</span>;
}

export function None({ children = "–" }: { children?: string }): VNode {
  return <span class="faint">{children}</span>;
}

/** Zeros are faint, so that the eye finds the rest. */
export function Count({ value, tone }: { value?: number; tone?: string }): VNode {
  return <span class={value ? tone : "faint"}>{count(value)}</span>;
}

export function PerSecond({ value }: { value?: number }): VNode {
  return <span class={value ? "" : "faint"}>{rate(value)}</span>;
}

export function Time({ at }: { at?: number | null }): VNode {
  if (at == null) return <None />;
  return <time title={moment(at)}>{relative(at)}</time>;
}

export function Key({ children, none = "(empty)" }: { children: string; none?: string }): VNode {
  return children ? <code>{children}</code> : <None>{none}</None>;
}

export function FieldChips({ fields }: { fields: Fields }): VNode {
  const entries = Object.entries(fields);
  if (entries.length === 0) return <None />;
  return (
    <span class="chips">
      {entries.map(([name, value]) => (
        <code key={name}>
          {name}: {field(value)}
        </code>
      ))}
    </span>
  );
}

export function fieldFacts(fields: Fields): [string, VNode][] {
  return Object.entries(fields).map(([name, value]) => [
    name,
    <code class="value">
      {typeof value === "object" ? JSON.stringify(value, null, 2) : field(value)}
    </code>,
  ]);
}
