import { Layers, Split } from "lucide-preact";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { count } from "../../format";
import { linkWith } from "../../route";
import { Name, queueLink } from "../../ui/Text";
import { certainWay, type Edge, type Graph, type Node, nodeId, trimmed, upstream } from "./graph";
import { LABEL_HEIGHT, layOut, NODE } from "./layout";

const MOST_NODES = 60;
const SMALLEST_SCALE = 0.7;

interface Props {
  vhost: string;
  graph: Graph;
  /** The exchange that a message is tried on, and the queues that it would reach. */
  trial?: { exchange: string; queues: string[] };
}

export function RoutingMap({ vhost, graph, trial }: Props): VNode {
  const { exchange = "", queues } = trial ?? {};
  const { shown, possible, certain } = useMemo(() => {
    const reached = queues?.map((name) => nodeId("queue", name)) ?? [];
    const possible = upstream(graph, reached);
    const certain = certainWay(graph, nodeId("exchange", exchange), reached);
    return { shown: trimmed(graph, MOST_NODES, possible), possible, certain };
  }, [graph, exchange, queues]);
  const { width, height, nodes, edges } = useMemo(() => layOut(shown), [shown]);

  function tone(part: string | Edge): string {
    if (!trial) return "";
    if (certain.has(part)) return "reached";
    return possible.has(typeof part === "string" ? part : part.to) ? "" : "missed";
  }

  return (
    <>
      <div class="map">
        <svg
          viewBox={`0 0 ${width} ${height}`}
          style={{ maxWidth: width, minWidth: width * SMALLEST_SCALE }}
          role="group"
          aria-label="Routing map"
        >
          <marker
            id="arrow"
            viewBox="0 0 8 8"
            refX={8}
            refY={4}
            markerUnits="userSpaceOnUse"
            markerWidth={8}
            markerHeight={8}
            orient="auto"
          >
            <path d="M0,0 8,4 0,8z" fill="context-stroke" />
          </marker>
          {edges.map(({ edge, path }) => (
            <path
              key={`${edge.from}\n${edge.to}`}
              class={`edge ${tone(edge)} ${edge.isAlternate ? "alternate" : ""}`}
              d={path}
              marker-end="url(#arrow)"
            />
          ))}
          {edges
            .filter(({ label }) => label)
            .map(({ edge, label, x, y, width }) => (
              <g key={`${edge.from}\n${edge.to}`} class={`label ${tone(edge)}`}>
                <title>{edge.labels.join("\n")}</title>
                <rect
                  x={x - width / 2}
                  y={y - LABEL_HEIGHT / 2}
                  width={width}
                  height={LABEL_HEIGHT}
                  rx={5}
                />
                <text x={x} y={y}>
                  {label}
                </text>
              </g>
            ))}
          {nodes.map(({ node, x, y }) => (
            <foreignObject key={node.id} x={x - NODE.width / 2} y={y - NODE.height / 2} {...NODE}>
              <NodeLink vhost={vhost} node={node} tone={tone(node.id)} />
            </foreignObject>
          ))}
        </svg>
      </div>
      {shown.edges.length < graph.edges.length && (
        <footer>
          <small>
            This is {count(shown.edges.length)} of {count(graph.edges.length)} routes. Choose an
            exchange and type a key to bring others into view.
          </small>
        </footer>
      )}
    </>
  );
}

function NodeLink({
  vhost,
  node: { kind, name, note },
  tone,
}: {
  vhost: string;
  node: Node;
  tone: string;
}): VNode {
  const Icon = kind === "queue" ? Layers : Split;
  const href = kind === "queue" ? queueLink({ vhost, name }) : linkWith({ exchange: name });
  return (
    <a class={`node ${kind} ${tone}`} href={href} title={name}>
      <Icon size={17} />
      <span>
        <Name>{name}</Name> <small>{note}</small>
      </span>
    </a>
  );
}
