import { Pencil, Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import { IconButton } from "../../ui/Button";
import { openDialog } from "../../ui/Dialog";
import type { Column } from "../../ui/Table";

export function actionsColumn<T>(remove: (row: T) => void, editor?: (row: T) => VNode): Column<T> {
  return {
    title: "Actions",
    kind: "control",
    cell: (row) => (
      <>
        {editor && (
          <IconButton icon={Pencil} label="Edit" onClick={() => openDialog(editor(row))} />
        )}
        <IconButton icon={Trash2} label="Delete" onClick={() => remove(row)} />
      </>
    ),
  };
}
