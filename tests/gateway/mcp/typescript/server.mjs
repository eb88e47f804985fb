// The official SDK's low-level Server, which sends what a handler throws as -32603.
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const server = new Server({ name: "shop", version: "1" }, { capabilities: { tools: {} } });
const inputSchema = { type: "object", properties: { order_id: { type: "string" } } };
let paid = 0;

server.setRequestHandler(ListToolsRequestSchema, () => ({
  tools: ["refund", "paid"].map((name) => ({ name, inputSchema })),
}));
server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
  if (params.name === "refund") {
    if (params.arguments.order_id !== "A1") throw new Error("Order not found");
    paid += 1;
  }
  return { content: [{ type: "text", text: String(paid) }] };
});
await server.connect(new StdioServerTransport());
