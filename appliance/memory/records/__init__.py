"""Records: storing, writing, reading and revising them, and the links between them."""
