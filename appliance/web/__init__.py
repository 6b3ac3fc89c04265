"""What humans see, and what an agent reads to find its way in."""
