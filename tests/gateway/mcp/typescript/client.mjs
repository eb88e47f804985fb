// Refunds the order on standard input, and prints the result or the error.
import { readFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const client = new Client({ name: "agent", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(process.env.SEATRIAL_MCP_URL)));
try {
  const result = await client.callTool({ name: "refund", arguments: { order_id: readFileSync(0, "utf8").trim() } });
  console.log(result.content[0].text);
} catch (error) {
  console.log(error.message);
}
await client.close();
