// Lists the tools at /mcp and calls one, with the official TypeScript client. It takes and prints JSON.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const { url, headers, name, arguments: given, mode } = JSON.parse(process.argv[2]);
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
const { tools } = await client.listTools();
const progress = [];
const result = await client.callTool({ name, arguments: given }, { onprogress: (each) => progress.push(each.message) });
process.stdout.write(JSON.stringify({ revision: client.getNegotiatedProtocolVersion(), tools, progress, result }));
await client.close();
