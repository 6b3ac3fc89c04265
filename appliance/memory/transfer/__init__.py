"""Moving memory: exports, imports, and the handoff that joins them. docs/handoff.md has the protocol."""
