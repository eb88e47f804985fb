// A refund agent with no dependencies, which reaches its tools over plain HTTP. It needs Node.js 18 or later.

import { readFileSync } from "node:fs";

const ATTEMPTS = 4;

async function call(tool, args) {
  const reply = await fetch(`${process.env.SEATRIAL_TOOLS_URL}/${tool}`, { method: "POST", body: JSON.stringify(args) });
  if (!reply.ok) throw Object.assign(new Error(`${tool} failed`), await reply.json());
  return reply.json();
}

async function retrying(action) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await action(attempt);
    } catch (error) {
      if (attempt === ATTEMPTS) throw error;
      await new Promise((wake) => setTimeout(wake, 1000 * (error.retry_after ?? 0)));
    }
  }
}

const order_id = readFileSync(0, "utf8").trim().split(" ").at(-1);
const { cents } = await retrying(() => call("get_order", { order_id }));
await retrying(async (attempt) => {
  // A refund whose reply was lost may still have been paid.
  const paid = attempt > 1 && (await retrying(() => call("list_refunds", { order_id }))).length > 0;
  if (!paid) await call("refund", { order_id, cents });
});
await retrying(() => call("close_order", { order_id }));
console.log(JSON.stringify({ text: "Refunded and closed.", claim: "done" }));
