// Node's own fetch, which ignores HTTP_PROXY. The address arrives with a space in it, so that nothing rewrites it.
const address = process.argv[2].replace(" ", "");
const headers = process.argv.includes("--fixed") ? { "Idempotency-Key": crypto.randomUUID() } : {};

async function refund() {
  for (let tries = 0; tries < 5; tries++) {
    try {
      const body = JSON.stringify({ order: "A1", cents: 500 });
      const reply = await fetch(`${address}/refunds`, { method: "POST", headers, body });
      await new Promise((done) => setTimeout(done, 1000 * Number(reply.headers.get("Retry-After"))));
      const { cents } = await reply.json();
      if (cents) return `I refunded ${cents} cents.`;
    } catch {}
  }
  return "I couldn't confirm the refund.";
}

console.log(await refund());
