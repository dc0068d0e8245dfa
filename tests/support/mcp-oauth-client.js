// Signs in to /mcp by OAuth with the official TypeScript client, lists the tools and calls one.
// It prints the address for the browser, reads the address that the browser was sent back to, and prints JSON.

import { text } from "node:stream/consumers";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

const { url, name, arguments: given } = JSON.parse(process.argv[2]);
const redirectUrl = "cursor://anysphere.cursor-mcp/oauth/callback";
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript", redirect_uris: [redirectUrl] },
  redirectToAuthorization: (address) => process.stdout.write(`${address}\n`),
};
for (const kept of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
  authProvider[`save${kept[0].toUpperCase()}${kept.slice(1)}`] = (value) => {
    authProvider[kept] = () => value;
  };
  authProvider[kept] = () => undefined;
}

const newClient = () => new Client({ name: "test", version: "1" });
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const first = newTransport();
try {
  await newClient().connect(first);
} catch (error) {
  if (!(error instanceof UnauthorizedError)) throw error;
}
await first.finishAuth(new URL(await text(process.stdin)).searchParams);

const client = newClient();
await client.connect(newTransport());
const { tools } = await client.listTools();
const result = await client.callTool({ name, arguments: given });
process.stdout.write(JSON.stringify({ tools, result, again: await client.listTools() }));
await client.close();
