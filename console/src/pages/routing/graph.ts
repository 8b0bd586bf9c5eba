// Exchanges and queues as a graph. Only the server knows which bindings match a message.

import type { Binding, Exchange } from "../../api/types";
import { field } from "../../format";
import { alternateOf, routingType } from "../exchanges/kinds";

export interface Node {
  id: string;
  kind: "exchange" | "queue";
  name: string;
  note: string;
}

/** All the ways from one exchange to one destination. */
export interface Edge {
  from: string;
  to: string;
  labels: string[];
  isAlternate: boolean;
}

export interface Graph {
  nodes: Node[];
  edges: Edge[];
}

export const nodeId = (kind: Node["kind"], name: string): string => `${kind}:${name}`;

function labelOf({ routing_key, arguments: given }: Binding, type?: string): string {
  if (type === "fanout") return "";
  if (type !== "headers") return routing_key || "(empty)";
  return Object.entries(given)
    .map(([name, value]) => `${name}=${field(value)}`)
    .join(" ");
}

/** The default exchange reaches every queue, so it is left out, as is whatever has no binding. */
export function buildGraph(exchanges: Exchange[], bindings: Binding[]): Graph {
  const types = new Map(exchanges.map((exchange) => [exchange.name, routingType(exchange)]));
  const nodes = new Map<string, Node>();
  const edges = new Map<string, Edge>();
  function node(kind: Node["kind"], name: string): string {
    const id = nodeId(kind, name);
    nodes.set(id, {
      id,
      kind,
      name,
      note: kind === "queue" ? kind : `${types.get(name) ?? "missing"} ${kind}`,
    });
    return id;
  }
  function connect(from: string, to: string, label: string, isAlternate: boolean): void {
    // A message passes an exchange only once.
    if (from === to) return;
    const edge = edges.get(`${from}\n${to}`) ?? { from, to, labels: [], isAlternate };
    if (label) edge.labels.push(label);
    edges.set(`${from}\n${to}`, edge);
  }
  for (const binding of bindings.filter(({ source }) => source)) {
    const label = labelOf(binding, types.get(binding.source));
    connect(
      node("exchange", binding.source),
      node(binding.destination_type, binding.destination),
      label,
      false,
    );
  }
  for (const exchange of exchanges) {
    const alternate = alternateOf(exchange);
    if (alternate)
      connect(node("exchange", exchange.name), node("exchange", alternate), "if no match", true);
  }
  return { nodes: [...nodes.values()], edges: [...edges.values()] };
}

function only({ nodes, edges }: Graph, kept: Set<string>): Graph {
  return {
    nodes: nodes.filter(({ id }) => kept.has(id)),
    edges: edges.filter(({ from, to }) => kept.has(from) && kept.has(to)),
  };
}

/** The nodes that can be reached from `starts`. A set's loop also visits what is added in it. */
function spread(starts: string[], next: (id: string) => string[]): Set<string> {
  const found = new Set(starts);
  for (const id of found) for (const other of next(id)) found.add(other);
  return found;
}

export function downstream(graph: Graph, start: string): Graph {
  const leaving = Map.groupBy(graph.edges, ({ from }) => from);
  return only(
    graph,
    spread([start], (id) => leaving.get(id)?.map(({ to }) => to) ?? []),
  );
}

/** The nodes between the start and the queues that were reached. */
export function upstream(graph: Graph, reached: string[]): Set<string> {
  const entering = Map.groupBy(graph.edges, ({ to }) => to);
  return spread(reached, (id) => entering.get(id)?.map(({ from }) => from) ?? []);
}

/** The nodes and edges that a message must have passed: those with no other way around them. */
export function certainWay(graph: Graph, start: string, reached: string[]): Set<string | Edge> {
  const entering = Map.groupBy(graph.edges, ({ to }) => to);
  const soleWay = (id: string) =>
    id !== start && entering.get(id)?.length === 1 ? entering.get(id)! : [];
  const passed = spread([start, ...reached], (id) => soleWay(id).map(({ from }) => from));
  return new Set([...passed, ...[...passed].flatMap(soleWay)]);
}

/** At most `most` nodes and twice as many edges, with those between `wanted` nodes first. */
export function trimmed(graph: Graph, most: number, wanted: Set<string>): Graph {
  if (graph.nodes.length <= most && graph.edges.length <= most * 2) return graph;
  const isWanted = ({ from, to }: Edge) => Number(wanted.has(from) && wanted.has(to));
  const kept = new Set<string>();
  const edges = new Set<Edge>();
  for (const edge of graph.edges.toSorted((a, b) => isWanted(b) - isWanted(a))) {
    const added = [edge.from, edge.to].filter((id) => !kept.has(id));
    if (kept.size + added.length > most || edges.size >= most * 2) continue;
    added.forEach((id) => kept.add(id));
    edges.add(edge);
  }
  return { nodes: only(graph, kept).nodes, edges: [...edges] };
}

export function widestExchange({ nodes, edges }: Graph): string | undefined {
  const leaving = [...Map.groupBy(edges, ({ from }) => from)];
  const [widest] = leaving.sort(([, a], [, b]) => b.length - a.length)[0] ?? [];
  return nodes.find(({ id }) => id === widest)?.name;
}
