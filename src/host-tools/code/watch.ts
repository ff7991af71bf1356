// Rewrites a script so that it reports the long numbers that it computes. Once they are text, nothing else tells
// the exact `id + 1n` from the rounded `Number(id)`.
import { type AnyNode, parse } from "acorn";
import { WATCH } from "./prelude-watch.ts";

const CONVERTERS = /^(Number|parseInt|parseFloat|Math)$/;
const ARITHMETIC = /^([-+*/%&|^~]|\*\*|<<|>>)=?$/;

/** `code` with the same meaning and line numbers. Code that is left as it is vouches for no number. */
export function watched(code: string): string {
  const edits: { at: number; text: string }[] = [];
  const semicolons: typeof edits = [];

  function visit(node: AnyNode, parent?: AnyNode): void {
    const isHandedOn = parent?.type === "CallExpression" && parent.callee !== node && isConverter(node);
    const ending = isHandedOn ? ")" : endingFor(node);
    if (ending) edits.push({ at: node.start, text: ` ${WATCH}(` });
    for (const child of new Set(Object.values(node).flat())) if (child?.type) visit(child, node);
    if (ending) edits.push({ at: node.end, text: ending });
  }

  try {
    const program = parse(code, {
      ecmaVersion: "latest",
      allowReturnOutsideFunction: true,
      allowAwaitOutsideFunction: true,
      // A line that began a statement after `n++` would continue one after a bracket.
      onInsertedSemicolon: (at) => semicolons.push({ at, text: ";" }),
    });
    visit(program);
  } catch {
    return code;
  }
  let [result, copied] = ["", 0];
  for (const { at, text } of [...edits, ...semicolons].sort((a, b) => a.at - b.at)) {
    result += code.slice(copied, at) + text;
    copied = at;
  }
  return result + code.slice(copied);
}

/** How the call round this expression ends, if it is one to watch. */
function endingFor(node: AnyNode): string | undefined {
  switch (node.type) {
    case "BinaryExpression":
    case "UnaryExpression":
    case "AssignmentExpression":
      return ARITHMETIC.test(node.operator) ? ")" : undefined;
    case "UpdateExpression":
      return node.prefix ? ")" : `, "${node.operator}")`;
    case "CallExpression":
      if (node.optional) return undefined;
      if (node.callee.type === "Identifier" && node.callee.name === "BigInt") return ', "converted")';
      return isConverter(node.callee) ? ")" : undefined;
    default:
      return undefined;
  }
}

function isConverter(node: AnyNode): boolean {
  const base = node.type === "MemberExpression" && !node.optional ? node.object : node;
  return base.type === "Identifier" && CONVERTERS.test(base.name);
}
