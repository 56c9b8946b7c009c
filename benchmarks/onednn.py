"""oneDNN's reorder through its C interface (Debian: libdnnl2 or later; conda-forge: onednn)."""

import ctypes
import ctypes.util
from collections.abc import Callable
from typing import Any

from clref.layouts.dtypes import Array
from clref.layouts.errors import DeviceError

_F32, _CPU, _IN_ORDER, _FROM, _TO = 3, 1, 1, 1, 17
_MAX_DIMS, _DESCRIPTOR_BYTES, _TAGS = 12, 4096, 1000


class _Argument(ctypes.Structure):
    _fields_ = (("role", ctypes.c_int), ("memory", ctypes.c_void_p))


class OneDnn:
    def __init__(self) -> None:
        if not (path := ctypes.util.find_library("dnnl")):
            raise DeviceError("oneDNN is not installed; on Debian or Ubuntu: apt-get install libdnnl-dev")
        self._library = library = ctypes.CDLL(path)
        library.dnnl_fmt_tag2str.restype = ctypes.c_char_p
        library.dnnl_version.restype = ctypes.POINTER(ctypes.c_int)
        self.version = tuple(library.dnnl_version()[:3])
        # The numbers of the tags change between releases, so ask the library for their names.
        self._tags = {library.dnnl_fmt_tag2str(number).decode(): number for number in reversed(range(_TAGS))}
        self._engine = self._create("engine_create", _CPU, ctypes.c_size_t(0))
        self._stream = self._create("stream_create", self._engine, _IN_ORDER)

    def reorder(
        self, shape: tuple[int, ...], source: tuple[str, Array], target: tuple[str, Array]
    ) -> Callable[[], None]:
        """A call that reorders f32 from one (tag, buffer) to another."""
        ends = [(self._descriptor(shape, tag), buffer) for tag, buffer in (source, target)]
        plan = self._create(
            "reorder_primitive_desc_create", ends[0][0], self._engine, ends[1][0], self._engine, None
        )
        primitive = self._create("primitive_create", plan)
        memories = [
            self._create("memory_create", each, self._engine, ctypes.c_void_p(raw.ctypes.data))
            for each, raw in ends
        ]
        arguments = (_Argument * 2)(_Argument(_FROM, memories[0]), _Argument(_TO, memories[1]))

        def call() -> None:
            self._call("primitive_execute", primitive, self._stream, 2, arguments)
            self._call("stream_wait", self._stream)

        return call

    def _descriptor(self, shape: tuple[int, ...], tag: str) -> Any:
        described = (len(shape), (ctypes.c_int64 * _MAX_DIMS)(*shape), _F32, self._tags[tag])
        if self.version >= (3,):
            return self._create("memory_desc_create_with_tag", *described)
        descriptor = ctypes.create_string_buffer(_DESCRIPTOR_BYTES)
        self._call("memory_desc_init_by_tag", descriptor, *described)
        return descriptor

    def _create(self, function: str, *arguments: Any) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        self._call(function, ctypes.byref(handle), *arguments)
        return handle

    def _call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._library, f"dnnl_{function}")(*arguments):
            raise DeviceError(f"oneDNN's {function} failed with status {status}")
