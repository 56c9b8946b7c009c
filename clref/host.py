"""The answers of clDNN 2019 R3's host API, faults included, and where they depart from the truth."""

from clref.layouts.cldnn.departures import departures
from clref.layouts.cldnn.host import HostLayout, format_code, fuse, type_code

__all__ = ["HostLayout", "departures", "format_code", "fuse", "type_code"]
