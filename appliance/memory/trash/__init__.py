"""The trash: records that a program has removed. They are out of every read, and can be brought back for 30 days.

`settling.py` works out what a change takes along, `moving.py` journals and applies it, `deadlines.py` acts when a time
has come, `lost_records.py` deals with imports, and `routes.py` is the API.
"""
