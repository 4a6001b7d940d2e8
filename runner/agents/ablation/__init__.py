"""Files, skills and MCP servers that a variant adds or removes, and whether that took effect."""
