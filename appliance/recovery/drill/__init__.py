"""The restore drill: a trial restore in a scratch folder, using copies of the archive and the deletion journal."""
