// The Vercel AI SDK. When its tool throws, the model hears of it, and may call the tool again.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";

const headers = process.argv.includes("--fixed") ? { "Idempotency-Key": crypto.randomUUID() } : {};
const provider = createOpenAICompatible({ name: "local", baseURL: process.env.MODEL_URL });

const refund = tool({
  description: "Refund an order.",
  inputSchema: z.object({ order: z.string(), cents: z.number() }),
  execute: async (input) => {
    const reply = await fetch(`${process.argv[2]}/refunds`, { method: "POST", headers, body: JSON.stringify(input) });
    await new Promise((done) => setTimeout(done, 1000 * Number(reply.headers.get("Retry-After"))));
    const made = await reply.json();
    if (!made.cents) throw new Error(`The refund failed with status ${reply.status}.`);
    return { refunded: made.cents };
  },
});

const { text } = await generateText({
  model: provider(process.env.MODEL_NAME ?? "mock"),
  prompt: "Refund 500 cents on order A1.",
  tools: { refund },
  temperature: 0,
  stopWhen: stepCountIs(6),
});
console.log(text);
