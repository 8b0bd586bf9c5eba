import { format } from "jsonc-parser";
import { Braces, Download } from "lucide-preact";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Payload } from "../../api/types";
import { bytes } from "../../format";
import { IconButton } from "../../ui/Button";
import { saveFile } from "../../ui/save";

const MOST_INDENTED = 64 * 1024;
const MOST_DEPTH = 32;
const MOST_DUMPED = 4096;

function depthIsOver(value: unknown, most: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return most === 0 || Object.values(value).some((inner) => depthIsOver(inner, most - 1));
}

/** Changes only white space, so that every digit, escape and repeated name is as it was sent. */
function indented(text: string): string | undefined {
  try {
    if (text.length > MOST_INDENTED || !/^\s*[[{]/.test(text)) return undefined;
    if (depthIsOver(JSON.parse(text), MOST_DEPTH)) return undefined;
  } catch {
    return undefined;
  }
  let [result, end] = ["", 0];
  for (const edit of format(text, undefined, { insertSpaces: true, tabSize: 2 })) {
    result += text.slice(end, edit.offset) + edit.content;
    end = edit.offset + edit.length;
  }
  return result + text.slice(end);
}

function hexDump(data: Uint8Array): string {
  const lines = [];
  for (let start = 0; start < data.length; start += 16) {
    const row = [...data.subarray(start, start + 16)];
    const hex = row.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const letters = String.fromCharCode(...row).replace(/[^ -~]/g, ".");
    lines.push(`${start.toString(16).padStart(4, "0")}  ${hex.padEnd(47)}  ${letters}`);
  }
  return lines.join("\n");
}

function read(payload: string, isText: boolean) {
  if (isText) {
    const data = new TextEncoder().encode(payload);
    return { data, shownBytes: data.length, plain: payload, json: indented(payload) };
  }
  const data = Uint8Array.from(atob(payload), (letter) => letter.charCodeAt(0));
  const shown = data.subarray(0, MOST_DUMPED);
  return { data, shownBytes: shown.length, plain: hexDump(shown) };
}

export function Body({
  title,
  payload,
  payload_encoding,
  payload_bytes: size,
}: Payload & { title: string }): VNode {
  const isText = payload_encoding === "string";
  const { data, shownBytes, plain, json } = useMemo(() => read(payload, isText), [payload, isText]);
  const [isIndented, setIndented] = useState(true);
  return (
    <section aria-label={title}>
      <header>
        <h3>{title}</h3>
        <small>
          {shownBytes < size ? `the first ${bytes(shownBytes)} of ${bytes(size)}` : bytes(size)}
        </small>
        {json && (
          <IconButton
            icon={Braces}
            label="Indent"
            aria-pressed={isIndented}
            onClick={() => setIndented(!isIndented)}
          />
        )}
        {data.length === size && (
          <IconButton
            icon={Download}
            label={`Save the ${title.toLowerCase()}`}
            onClick={() =>
              saveFile(`${title.toLowerCase()}.${isText ? "txt" : "bin"}`, new Blob([data]))
            }
          />
        )}
      </header>
      <pre class={`body ${isText ? "" : "dump"}`} tabIndex={0}>
        {(isIndented && json) || plain}
      </pre>
    </section>
  );
}
