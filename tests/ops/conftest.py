from tests.recovery.buckets import bucket, minio  # noqa: F401
from tests.recovery.instances import live, new_instance, other_disk  # noqa: F401
