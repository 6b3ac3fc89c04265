"""The one way to delete, and the journal that makes a deletion outlive any restore."""
