"""Exports, imports, and the handoff that uses both to move a memory to another server. See docs/owners/handoff.md."""
