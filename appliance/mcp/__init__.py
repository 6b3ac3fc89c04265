"""The MCP server, which runs on the owner's side and acts through the Python client."""
