"""Writing a flow one step at a time on the live site. `try` and the MCP server are two faces of `draft.Draft`.

A draft takes its steps in a `Session`, so a person and an agent get the same verdicts as a scheduled run.
"""
