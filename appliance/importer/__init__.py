"""Importing files, folders and zips into memory, and keeping memory in step with them.

`inputs` finds the files, and `formats` reads each. `read` checks every note and holds it in a temporary file. `match`
and `plan` compare them with the `state` file and the server, and `write` sends what the server lacks.
"""
