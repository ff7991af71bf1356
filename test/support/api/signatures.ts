// Binds each thinking block to what came before it. A signature holds all it needs, so a
// conversation can go on against another stand-in.
import { isThinking } from "./content.ts";
import { digest, link } from "./digest.ts";
import { refuse } from "./refusal.ts";

// Thinking stays out of `prefix`, so the oldest or newest blocks can be removed. Each block names
// the one before it, which shows a gap in the middle.
export function sign(binding, thought) {
  const own = digest(thought);
  const signature = [binding.model, own, binding.prefix, binding.previous].join("_");
  binding.previous = link(binding.prefix, own);
  return signature;
}

function readSignature({ block, path }) {
  const fields = (block.signature ?? block.data).split("_").map(Number);
  if (fields.length !== 4 || fields.some(Number.isNaN))
    refuse(`${path}: Invalid \`signature\` in \`thinking\` block`);
  const [model, own, prefix, previous] = fields;
  if (own !== digest(block.thinking ?? "")) {
    refuse(
      `${path}: \`thinking\` or \`redacted_thinking\` blocks in the latest assistant message cannot be modified.`,
    );
  }
  return { model, own, prefix, previous };
}

/** Checks every signature, and returns the binding that the reply's thinking is signed with. */
export function checkSignatures(body, { tools, system, parts }) {
  const lenient = body.thinking?.block_binding?.prefix_mismatch_behavior === "drop_block";
  const hashes = [...tools.map((tool) => tool.hash).sort(), ...system.map((part) => part.hash)];
  const binding = { model: digest(body.model), prefix: hashes.reduce(link, 0), previous: 0 };
  for (const part of parts) {
    if (!isThinking(part)) {
      binding.prefix = link(binding.prefix, part.hash);
      continue;
    }
    part.signed ??= readSignature(part);
    const { model, own, prefix, previous } = part.signed;
    if (model !== binding.model) continue;
    if (prefix === binding.prefix && (binding.previous === 0 || previous === binding.previous)) {
      binding.previous = link(prefix, own);
    } else if (!lenient) {
      refuse(
        `${part.path}: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation.`,
      );
    }
  }
  return binding;
}
