"""Collections: every record is in one, and a key may be limited to some.

A key's limit is a wall and not a filter. Whatever happens in other collections, a limited key gets the same answers. So
a route starts from `space.space_for`, and whatever it counts, numbers or looks up must come from within that space's
wall. tests/memory/collections/test_the_wall.py holds every route to this.

`wall.py` has the limit itself, `names.py` stores names, `cursors.py` hides row numbers, `moves.py` journals a record's
move, and `routes.py` lists collections.
"""
