"""What a request must pass before it reaches a memory."""
