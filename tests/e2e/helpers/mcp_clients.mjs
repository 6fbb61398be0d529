// Connects one of the two official MCP clients to `tooljail mcp`.

// `answer`, if given, stands for the user: it gets the params of each elicitation.
export async function connect(era, server, answer) {
  const info = { name: "test", version: "1" };
  const capabilities = answer ? { elicitation: { form: {} } } : {};
  let client, call;
  if (era === "legacy") {
    const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
    const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
    const { ElicitRequestSchema } = await import("@modelcontextprotocol/sdk/types.js");
    client = new Client(info, { capabilities });
    if (answer) client.setRequestHandler(ElicitRequestSchema, ({ params }) => answer(params));
    await client.connect(new StdioClientTransport(server));
    call = (params, options) => client.callTool(params, undefined, options);
  } else {
    const { Client } = await import("@modelcontextprotocol/client");
    const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
    client = new Client(info, { capabilities, versionNegotiation: { mode: "auto" } });
    if (answer) client.setRequestHandler("elicitation/create", ({ params }) => answer(params));
    await client.connect(new StdioClientTransport(server));
    const version = client.getNegotiatedProtocolVersion();
    if (version !== "2026-07-28") throw new Error(`the client fell back to ${version}`);
    call = (params, options) => client.callTool(params, options);
  }
  // From here on the client holds each structured result to its tool's outputSchema.
  const { tools } = await client.listTools();
  return { tools, call: (name, input, options) => call({ name, arguments: input }, options), close: () => client.close() };
}
