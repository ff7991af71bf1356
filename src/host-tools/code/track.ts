// Rewrites a script so that it shows the prelude each promise that it makes. QuickJS tells of no unhandled rejection.
import type { AnyNode, Token } from "acorn";
import { TRACK } from "./prelude-rejections.ts";
import { type Edit, rewritten } from "./rewrite.ts";

const ARGS = "...__toolhelmArgs";

/** An async function becomes a plain one that calls an async arrow, which shares its `this` and `arguments`. */
export function tracked(code: string): string {
  return rewritten(code, (node, parent, tokens) => {
    const around = (before: string, after: string): [Edit[], Edit[]] => [
      [{ at: node.start, text: before }],
      [{ at: node.end, text: after }],
    ];
    if (node.type === "NewExpression" && node.callee.type === "Identifier" && node.callee.name === "Promise")
      return around(` ${TRACK}(`, ")");
    if (!("async" in node) || !node.async || node.generator) return undefined;
    if (node.type === "ArrowFunctionExpression") return around(`(${ARGS}) => ${TRACK}((`, `)(${ARGS}))`);

    const method = isMethod(node, parent) ? parent : undefined;
    const first = (at: number, text: string) => {
      const index = indexAt(tokens, at);
      return tokens
        .slice(index, index + 4)
        .find(({ start, end }) => code.slice(start, end) === text) as Token;
    };
    const closing = tokens[indexAt(tokens, node.body.start) - 1] as Token;
    return [
      [
        { at: first((method ?? node).start, "async").start, text: "", cut: "async".length },
        { at: first(node.start, "(").start, text: `(${ARGS}) { return ${TRACK}((async ` },
        { at: closing.end, text: " =>" },
      ],
      [{ at: node.end, text: `)(${ARGS})) }` }],
    ];
  });
}

/** A method's `async` stands ahead of its name, outside the function's node. */
function isMethod(node: AnyNode, parent: AnyNode | undefined): boolean {
  const isMember = parent?.type === "MethodDefinition" || (parent?.type === "Property" && parent.method);
  return isMember && parent.value === node;
}

/** Of the token that starts at `at`. */
function indexAt(tokens: Token[], at: number): number {
  let [low, high] = [0, tokens.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((tokens[middle] as Token).start < at) low = middle + 1;
    else high = middle;
  }
  return low;
}
