"""Tells whether a compute kernel is right, with no tolerance to choose.

>>> import kernelproof as kp
>>> @kp.kernel("matmul", dtypes=["f32", "f64"])
... def matmul(a, b):
...     return a @ b
>>> report = kp.check(matmul)
"""

from ._check import CheckError, Failure, Report, UnavailableError, check
from ._core import VERSION as __version__
from ._declaration import kernel

__all__ = ["CheckError", "Failure", "Report", "UnavailableError", "__version__", "check", "kernel"]
