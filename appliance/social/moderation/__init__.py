"""Reports, and what the operator can do about them."""
