// Picks fields out of encoded messages, and frames them, where the stubs would copy every body.

import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";

const NOTHING = Buffer.alloc(0);

/** Calls `visit` for each length-delimited field, with the span of its contents. */
export function scan(
  reader: BinaryReader,
  start: number,
  end: number,
  visit: (number: number, start: number, end: number) => void,
): void {
  reader.pos = start;
  while (reader.pos < end) {
    const tag = reader.uint32();
    if ((tag & 7) === WireType.LengthDelimited) {
      const next = reader.uint32() + reader.pos;
      visit(tag >>> 3, reader.pos, next);
      reader.pos = next;
    } else if ((tag & 7) === WireType.Varint) {
      reader.bool();
    } else {
      reader.skip(tag & 7);
    }
  }
}

export function fields(message: Buffer, wanted: number): Buffer[] {
  const found: Buffer[] = [];
  scan(new BinaryReader(message), 0, message.length, (number, start, end) => {
    if (number === wanted) found.push(message.subarray(start, end));
  });
  return found;
}

export function field(message: Buffer, wanted: number): Buffer {
  return fields(message, wanted).at(-1) ?? NOTHING;
}

/** The size of the tag and the length before a field's contents, for a field number under 16. */
export function prefixSize(length: number): number {
  return 1 + Math.ceil((32 - Math.clz32(length | 1)) / 7);
}

/** Writes that prefix, and returns where the contents go. */
export function writePrefix(out: Buffer, start: number, number: number, length: number): number {
  let at = start;
  let rest = length;
  out[at++] = (number << 3) | WireType.LengthDelimited;
  for (; rest > 0x7f; rest >>>= 7) out[at++] = rest | 0x80;
  out[at++] = rest;
  return at;
}

/** Stands in for a codec, on a stream whose bytes the library codes itself. */
export function asIs(bytes: Buffer): Buffer {
  return bytes;
}
