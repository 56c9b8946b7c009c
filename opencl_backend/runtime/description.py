"""A device as plain data, which is all that kernel selection sees."""

from dataclasses import dataclass, replace

FEATURES = ("images", "f16", "f64", "sub_groups")
HOPPER_CORES, LARGE_LOCAL = "hopper_tensor_cores", "unlisted_local_memory"
"""No driver lists these features. A device has them if it has the traits of the same names."""
LARGE_LOCAL_BYTES = 96 * 1024


@dataclass(frozen=True)
class Identity:
    """Names one device in every process, whatever other runtimes that process can see."""

    library: str
    """The runtime's library. It is empty on a system that does not keep its runtimes in .icd files."""
    platform: str
    version: str
    name: str
    position: int
    """Among the devices of its platform, which tells two equal cards apart."""


@dataclass(frozen=True)
class Traits:
    """Ways in which sound devices differ, as measured. The defaults promise nothing."""

    sees_guards: bool = False
    """A write just before or just past a sub-buffer shows in its parent."""
    non_uniform_groups: bool = False
    """A smaller last work-group runs under -cl-std=CL2.0 or CL3.0."""
    linear_sub_groups: bool = False
    """Sub-groups are formed by linear local id, as on Intel's GPUs, or the device has none."""
    partial_sub_groups: bool = False
    """A last sub-group that is smaller than the required size gives right results, or the device has none."""
    hopper_tensor_cores: bool = False
    """Inline PTX reaches tensor cores, and they give the bits of Hopper's rule."""
    unlisted_local_memory: bool = False
    """An NVIDIA GPU gives a work-group `LARGE_LOCAL_BYTES`, although its driver lists less."""


@dataclass(frozen=True)
class DeviceDescription:
    """The defaults describe a GPU like those that clDNN was written for."""

    name: str = "a typical GPU"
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
    languages: tuple[str, ...] = ("CL1.0", "CL1.1", "CL1.2", "CL2.0")
    """The versions of OpenCL C that it lists, as -cl-std names them."""

    def with_traits(self, traits: Traits) -> "DeviceDescription":
        measured = {name for name in (HOPPER_CORES, LARGE_LOCAL) if vars(traits)[name]}
        return replace(self, features=self.features | measured)

    def __str__(self) -> str:
        return f"{self.name} ({self.platform})" if self.platform else self.name
