"""The HTML pages for humans, and the documents and SDK that tell an agent how to join."""
