from tests.monitoring.verdicts import offsite  # noqa: F401
from tests.operating import with_workers  # noqa: F401
