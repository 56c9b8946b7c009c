"""Bring the description of a saved case of an earlier version up to date. The arrays never change."""

from typing import Any

VERSION = 2


def upgraded(description: dict[str, Any]) -> dict[str, Any]:
    return _from_version_1(dict(description)) if description["version"] == 1 else description


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    """It had one output, which was named output, and one launch."""
    saved["version"] = 2
    if "tensors" in saved:
        saved["bindings"] = {
            name: {"access": "write" if name == "output" else "read"} for name in saved["tensors"]
        }
        exact = {"lanes": "untouched or zero", "exact_nan": saved.pop("exact_nan")}
        saved["tolerances"] = {"output": saved.pop("rules", exact)}
    if saved["kind"] != "verify":
        return saved
    kernel, launch = saved.pop("kernel"), saved.pop("launch")
    saved["emulation"] = {}
    saved["program"] = kernel and {
        "text": kernel["text"],
        "options": kernel["options"],
        **{key: launch[key] for key in ("macros", "backwards", "sub_group_size")},
        "launches": [
            {
                "entry": kernel["entry"],
                **{key: launch[key] for key in ("arguments", "global_size", "local_size")},
            }
        ],
    }
    if "far" in saved:
        saved |= {"kind": "index overflow", "layouts": saved.pop("far")}
    return saved
