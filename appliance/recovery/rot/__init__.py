"""Finding damage in the database, the archives and the change log before the last sound copy is gone."""
