// Rewrites a script so that it reports the long numbers that it computes. Once they are text, nothing else tells
// the exact `id + 1n` from the rounded `Number(id)`.
import type { AnyNode } from "acorn";
import { WATCH } from "./prelude-watch.ts";
import { rewritten } from "./rewrite.ts";

const CONVERTERS = /^(Number|parseInt|parseFloat|Math)$/;
const ARITHMETIC = /^([-+*/%&|^~]|\*\*|<<|>>)=?$/;

/** `code` with the same meaning and line numbers. Code that is left as it is vouches for no number. */
export function watched(code: string): string {
  return rewritten(code, (node, parent) => {
    const isHandedOn = parent?.type === "CallExpression" && parent.callee !== node && isConverter(node);
    const ending = isHandedOn ? ")" : endingFor(node);
    return ending ? [[{ at: node.start, text: ` ${WATCH}(` }], [{ at: node.end, text: ending }]] : undefined;
  });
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
