// node call.js TARGET TOOL ARGUMENTS: prints the server's tools, and the result of one call, as JSON.
// TARGET is {"url", "token"} or {"command", "args", "env"}.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [targetJson, name, argumentsJson] = process.argv.slice(2);
const target = JSON.parse(targetJson);
const transport = target.url
  ? new StreamableHTTPClientTransport(new URL(target.url), {
      requestInit: { headers: { Authorization: `Bearer ${target.token}` } },
    })
  : new StdioClientTransport(target);

const client = new Client({ name: "test", version: "1" });
await client.connect(transport);
const { tools } = await client.listTools();
const result = await client.callTool({ name, arguments: JSON.parse(argumentsJson) });
await client.close();
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), result }));
