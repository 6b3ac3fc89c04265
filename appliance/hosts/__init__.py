"""The programs that run an assistant, such as Claude Code: their settings, and the hook that they call.

`known` lists them. `entries` adds our MCP entry and hooks to their `settings_files`. The hook takes one of their
`events`, and either prints memories, in `recall`, or stores the conversation's new turns, in `capture`.
"""
