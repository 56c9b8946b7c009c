"""A device as plain data, which is all that kernel selection sees."""

from dataclasses import dataclass

FEATURES = ("images", "f16", "f64", "sub_groups")


@dataclass(frozen=True)
class DeviceDescription:
    """The defaults describe a GPU like those that clDNN was written for."""

    name: str = "a described GPU"
    platform: str = ""
    version: str = ""
    is_gpu: bool = True
    features: frozenset[str] = frozenset(FEATURES)
    """"f16" is half arithmetic, and "sub_groups" is Intel's extension with shuffles and block reads."""
    max_group_size: int = 256
    max_local_sizes: tuple[int, ...] = (256, 256, 256)
    local_memory_bytes: int = 64 * 1024
    max_allocation_bytes: int = 2**32
    max_image_size: tuple[int, int] = (16384, 16384)
    compute_units: int = 24

    def __str__(self) -> str:
        return f"{self.name} ({self.platform})" if self.platform else self.name
