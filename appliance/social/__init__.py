"""Public social features. Each subpackage is a feature, and the modules here are shared by all of them."""
