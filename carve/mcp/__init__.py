"""The Python API's jobs as MCP tools."""
