"""Names for the kinds of array that the package passes around."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = Mapping[str, Array]
RGB: TypeAlias = NDArray[np.uint8]  # (H, W, 3)
Mask: TypeAlias = NDArray[np.bool_]  # (H, W)
