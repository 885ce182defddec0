"""Pure: raw tool output to typed records, one module a tool."""
