from tests.recovery.instances import live, new_instance  # noqa: F401
