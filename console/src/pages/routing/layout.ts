import dagre from "@dagrejs/dagre";
import type { Edge, Graph, Node } from "./graph";

export const NODE = { width: 200, height: 46 };
export const LABEL_HEIGHT = 20;
const LETTER_WIDTH = 6.7;
const MOST_LETTERS = 26;
const MOST_CENTRED = 12;

interface Point {
  x: number;
  y: number;
}

export interface Layout {
  width: number;
  height: number;
  /** Each with its centre. */
  nodes: (Point & { node: Node })[];
  edges: (Point & { edge: Edge; label: string; width: number; path: string })[];
}

function shortLabel({ labels: [first = "", ...others] }: Edge): string {
  const letters = [...first];
  const start =
    letters.length > MOST_LETTERS ? `${letters.slice(0, MOST_LETTERS - 1).join("")}…` : first;
  return others.length > 0 ? `${start} +${others.length}` : start;
}

/** A curve that is level at each point. */
function curve(points: Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const last = points[index - 1];
      const middle = last && (last.x + x) / 2;
      return last ? `C${middle},${last.y} ${middle},${y} ${x},${y}` : `M${x},${y}`;
    })
    .join(" ");
}

export function layOut({ nodes, edges }: Graph): Layout {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({
    rankdir: "LR",
    // In a tall map, an exchange midway between its queues would be off the screen.
    align: nodes.length > MOST_CENTRED ? "UL" : undefined,
    nodesep: 16,
    edgesep: 10,
    ranksep: 110,
    marginx: 24,
    marginy: 24,
  });
  // Dagre fills these objects in.
  const placed = new Map(nodes.map((node) => [node.id, { node, ...NODE, x: 0, y: 0 }]));
  const routed = edges.map((edge) => {
    const label = shortLabel(edge);
    const size = { width: label ? label.length * LETTER_WIDTH + 16 : 1, height: LABEL_HEIGHT };
    return { edge, label, ...size, labelpos: "c" as const, x: 0, y: 0, points: [] as Point[] };
  });
  for (const [id, place] of placed) graph.setNode(id, place);
  // Dagre draws the last one at the top.
  for (const route of routed.toReversed()) graph.setEdge(route.edge.from, route.edge.to, route);
  dagre.layout(graph);

  function pathOf({ edge, points, x, y, width }: (typeof routed)[number]): string {
    const [from, to] = [placed.get(edge.from)!, placed.get(edge.to)!];
    if (to.x <= from.x) return `M${points.map(({ x, y }) => `${x},${y}`).join(" ")}`;
    const label = [
      { x: x - width / 2, y },
      { x: x + width / 2, y },
    ];
    const between = points.slice(1, -1).flatMap((point) => (point.x === x ? label : point));
    return curve([
      { x: from.x + NODE.width / 2, y: from.y },
      ...between,
      { x: to.x - NODE.width / 2, y: to.y },
    ]);
  }

  const { width = 0, height = 0 } = graph.graph() as { width?: number; height?: number };
  return {
    width,
    height,
    nodes: [...placed.values()],
    edges: routed.map((route) => ({ ...route, path: pathOf(route) })),
  };
}
