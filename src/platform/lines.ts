// Splits a stream of bytes into lines, in time that grows only with the bytes.

const NEWLINE = 10;

/** A chunk's parts, without the newlines, each with whether a newline followed it. */
export function* piecesOf(chunk: Buffer): Generator<[piece: Buffer, endsLine: boolean]> {
  let start = 0;
  for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
    yield [chunk.subarray(start, end), true];
    start = end + 1;
  }
  if (start < chunk.length) yield [chunk.subarray(start), false];
}

export class LineSplitter {
  /** The size of the line that has not ended yet. */
  heldBytes = 0;
  #pieces: Buffer[] = [];

  /** The lines that `chunk` completes, without their newlines. */
  *write(chunk: Buffer): Generator<Buffer> {
    for (const [piece, endsLine] of piecesOf(chunk)) {
      this.#pieces.push(piece);
      this.heldBytes += piece.length;
      if (endsLine) yield this.takeRest();
    }
  }

  takeRest(): Buffer {
    const line = Buffer.concat(this.#pieces);
    [this.#pieces, this.heldBytes] = [[], 0];
    return line;
  }
}
