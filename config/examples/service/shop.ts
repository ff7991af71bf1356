// The service's tools. One process serves every user, so each call says whose it is, and server.ts checks that.
import { defineTool, z } from "toolhelm/server";

const orders = [
  { order: 7, customer: "ada", item: "Desk lamp", refunded: false },
  { order: 8, customer: "bo", item: "Paper", refunded: false },
];

export const list_orders = defineTool({
  description: "List a customer's orders.",
  input: z.object({ customer: z.string() }),
  readOnly: true,
  run: ({ customer }) => orders.filter((one) => one.customer === customer),
});

export const refund = defineTool({
  description: "Refund one of a customer's orders.",
  input: z.object({ customer: z.string(), order: z.int() }),
  run({ customer, order }) {
    const found = orders.find((one) => one.customer === customer && one.order === order);
    if (!found || found.refunded) throw new Error(`${customer} has no order ${order} to refund.`);
    found.refunded = true;
    return `Refunded order ${order}.`;
  },
});
