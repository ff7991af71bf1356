// Edits a script's source by its syntax, and keeps its line numbers.
import { type AnyNode, parse, type Token } from "acorn";

export interface Edit {
  at: number;
  text: string;
  /** How many characters it replaces. */
  cut?: number;
}

/** The edits to make ahead of those in a node's children, and after them. */
type Editor = (node: AnyNode, parent: AnyNode | undefined, tokens: Token[]) => [Edit[], Edit[]] | undefined;

/** Code that does not parse is left as it is. */
export function rewritten(code: string, editor: Editor): string {
  const edits: Edit[] = [];
  const semicolons: Edit[] = [];
  const tokens: Token[] = [];

  function visit(node: AnyNode, parent?: AnyNode): void {
    const [before = [], after = []] = editor(node, parent, tokens) ?? [];
    edits.push(...before);
    for (const child of new Set(Object.values(node).flat())) if (child?.type) visit(child, node);
    edits.push(...after);
  }

  try {
    const program = parse(code, {
      ecmaVersion: "latest",
      allowReturnOutsideFunction: true,
      allowAwaitOutsideFunction: true,
      onToken: tokens,
      // A line that began a statement after `n++` would continue one after a bracket.
      onInsertedSemicolon: (at) => semicolons.push({ at, text: ";" }),
    });
    visit(program);
  } catch {
    return code;
  }
  let [result, copied] = ["", 0];
  // What ends a statement goes ahead of a cut that begins the next.
  const inOrder = [...edits, ...semicolons].sort((a, b) => a.at - b.at || (a.cut ?? 0) - (b.cut ?? 0));
  for (const { at, text, cut = 0 } of inOrder) {
    result += code.slice(copied, at) + text;
    copied = at + cut;
  }
  return result + code.slice(copied);
}
