import os

from hypothesis import HealthCheck, settings

import plait as pl

pl.manual_seed(0)

# Before SciPy is imported.
os.environ["SCIPY_ARRAY_API"] = "1"

settings.register_profile(
    "plait",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("PLAIT_TEST_EXAMPLES", 20)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("plait")
