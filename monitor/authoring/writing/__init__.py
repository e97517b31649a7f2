"""Writing a flow one step at a time on the live site. `try` and the MCP server are two faces of `draft.Draft`."""
