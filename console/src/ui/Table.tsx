import { ArrowDown, ArrowUp } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { amend, param } from "../route";

export interface Column<T> {
  title: string;
  cell: (row: T) => ComponentChildren;
  kind?: "number" | "control" | "wide";
  /** Left out on a narrow screen. */
  isMinor?: boolean;
  /** On a narrow screen, it goes under the row's first cell. */
  isFolded?: boolean;
  /** The field that the server sorts this column by. */
  sort?: string;
}

export interface TableProps<T> {
  columns: (Column<T> | false)[];
  rowKey: (row: T) => string;
}

export function Table<T>(props: TableProps<T> & { rows: T[] }): VNode {
  const columns = props.columns.filter((column) => column !== false);
  const folded = columns.find(({ isFolded }) => isFolded);
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <Heading key={column.title} column={column} />
            ))}
          </tr>
        </thead>
        <tbody>
          {props.rows.map((row) => (
            <tr key={props.rowKey(row)}>
              {columns.map((column, index) => (
                <td key={column.title} class={classOf(column)}>
                  {column.cell(row)}
                  {index === 0 && folded && <small class="folded">{folded.cell(row)}</small>}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function classOf<T>({ kind, isMinor, isFolded }: Column<T>): string {
  return `${kind ?? ""} ${isMinor || isFolded ? "minor" : ""}`;
}

function Heading<T>({ column }: { column: Column<T> }): VNode {
  const { title, kind, sort } = column;
  if (!sort) {
    return (
      <th class={classOf(column)}>
        <span class={kind === "control" ? "unseen" : ""}>{title}</span>
      </th>
    );
  }
  const current = param("sort") || "name";
  const order = current === sort ? "ascending" : current === `-${sort}` ? "descending" : undefined;
  const descendsNext = order ? order === "ascending" : kind === "number";
  const Arrow = order === "ascending" ? ArrowUp : ArrowDown;
  return (
    <th class={classOf(column)} aria-sort={order}>
      <button onClick={() => amend({ sort: descendsNext ? `-${sort}` : sort, page: undefined })}>
        {title}
        {order && <Arrow size={13} />}
      </button>
    </th>
  );
}
