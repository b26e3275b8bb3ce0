"""`guard mcp`: a proxy between an MCP client and a server, which enforces the policy on tool calls."""
