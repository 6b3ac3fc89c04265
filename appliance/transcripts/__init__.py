"""Reading the files in which coding assistants keep their conversations, for the hook and for the importer.

`turns` reads a file, `formats` knows each host's lines, and `spoken` keeps only what somebody said.
"""
