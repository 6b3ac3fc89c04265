"""The command line. Commands parse arguments, call the other packages, and print the result."""
