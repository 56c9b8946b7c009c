"""How a notebook draws a layout. The picture is built on `Layout`, so the `clref` package hands it down."""

from collections.abc import Callable
from typing import Any

draw_layout: Callable[[Any], str]
