"""The programs that run an assistant, such as Claude Code: their settings, and the hook that they call.

`known` lists them. `entries` adds our MCP entry and hooks to their `settings_files`. The hook takes one of their
`events`. It prints memories, or adds the transcript to those that are `waiting`, whose new turns `capture` stores.
"""
