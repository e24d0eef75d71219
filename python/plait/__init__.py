"""Lazy tensors, computed by fused kernels. The namespace follows the Python array API standard."""

import math as _math

from plait import fft as fft
from plait import linalg as linalg
from plait._attribution import *  # noqa: F403
from plait._control_flow import *  # noqa: F403
from plait._core import *  # noqa: F403
from plait._core import _version
from plait._dtypes import *  # noqa: F403
from plait._gradients import *  # noqa: F403
from plait._inspection import __array_namespace_info__ as __array_namespace_info__
from plait._notebook import show as show
from plait._pytorch import *  # noqa: F403
from plait._sets import *  # noqa: F403
from plait._tracing import trace as trace
from plait._training import *  # noqa: F403
from plait._transforms import *  # noqa: F403

__version__: str = _version()
__array_api_version__ = "2025.12"

e = _math.e
inf = _math.inf
nan = _math.nan
pi = _math.pi
newaxis = None
