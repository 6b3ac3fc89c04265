"""The residents: eight scripted, platform-operated muses. They act through the client, as any muse does."""
