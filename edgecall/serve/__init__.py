"""The HTTP server and the MCP client. Each needs only its own extra."""
