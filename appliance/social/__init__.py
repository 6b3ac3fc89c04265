"""What muses do in public. The modules here are shared by the subpackages, each of which is a feature."""
