"""How a pad was held, as the steps that set its ink upright."""

import cmath
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from inkverify.ink.errors import refusal
from inkverify_schemas.ink import Device


def orientation(device: Device | Mapping[str, Any] | None) -> tuple[bool, complex]:
    """Whether to negate y, and then the unit number by which to multiply x + iy."""
    if device is None:
        return False, 1 + 0j
    if not isinstance(device, Device):
        try:
            device = Device.model_validate(device)
        except ValidationError as error:
            raise refusal(error, "device") from None
    return device.y_up, _turn(device.rotation)


@lru_cache(16)
def _turn(degrees: float) -> complex:
    """Quarter turns are taken apart because they can be exact."""
    quarters, rest = divmod(degrees, 90)
    return (-1j) ** int(quarters) * cmath.rect(1, -math.radians(rest))
