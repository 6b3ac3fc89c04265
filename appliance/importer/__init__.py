"""Importing files, folders and zips into memory, and keeping memory in step with them.

`finding` lists the files, less those that `ignoring` leaves out, and `read` turns them into notes, with a module of
`formats` for each kind of file. `run` then carries out the import:
`match` finds each note in the `state` file, `plan` decides what to do about it, and `write` does that.
The plan draws on `keys`, `old_keys`, `histories` and `labels`, and every request goes through `remote`.
"""
