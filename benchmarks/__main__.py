"""Run the benchmarks that suit the device, and print their ratios."""

import dataclasses
import statistics
from collections.abc import Callable, Iterator

import click

from benchmarks import cpu, emulator, everyday, primitives, reorder, streaming
from benchmarks.bench import Bench, Row, WrongResult
from clref import Error
from clref.cli.options import device_option, json_option
from clref.cli.render import print_json, print_table, say

Family = Callable[[Bench], Iterator[Row]]
ON_GPU: dict[str, Family] = {
    "reorder": reorder.run,
    "reorder_torch": reorder.beside_torch,
    "reorder_huge": reorder.beyond_32_bits,
    "lrn": primitives.lrn,
    "broadcast": primitives.broadcast,
    "fully_connected": primitives.fully_connected,
    "convolution": primitives.convolution,
    "gemm": primitives.gemm,
    "everyday": everyday.run,
    "reductions": streaming.reductions,
    "remappings": streaming.remappings,
    "depthwise": streaming.depthwise,
    "compressed": streaming.compressed,
}
ON_CPU: dict[str, Family] = {
    "cpu_reorder": cpu.reorder,
    "packing": cpu.packing,
    "reference": cpu.reference_convolution,
    "overhead": cpu.overhead,
    "check": cpu.check_rate,
    "emulator": emulator.run,
}
FAMILIES = ON_GPU | ON_CPU


@click.command()
@click.argument("families", nargs=-1, type=click.Choice(list(FAMILIES)))
@device_option
@json_option
def main(families: tuple[str, ...], device: str | None, as_json: bool) -> None:
    """Time clref and a peer in the same run. A ratio above 1 means that clref is the better.

    By default, every family that suits the device. Those for a GPU need PyTorch with CUDA.
    """
    rows: list[Row] = []
    try:
        bench = Bench(device)
        for family in families or (ON_GPU if bench.is_gpu else ON_CPU):
            say(f"timing {family} on {bench.device}", error=True)
            rows += FAMILIES[family](bench)
    except (Error, WrongResult, ImportError) as error:
        raise click.ClickException(str(error)) from None
    finally:
        if rows:
            _report(rows, str(bench.device), as_json)


def _report(rows: list[Row], device: str, as_json: bool) -> None:
    groups: dict[tuple[str, str], list[float]] = {}
    for row in rows:
        groups.setdefault((row.family, row.peer), []).append(row.ratio)
    means = [(*group, statistics.geometric_mean(ratios), min(ratios)) for group, ratios in groups.items()]
    headings = ("family", "peer", "geometric_mean", "lowest")
    if as_json:
        listed = [{**dataclasses.asdict(row), "ratio": row.ratio} for row in rows]
        print_json(
            {
                "device": device,
                "rows": listed,
                "groups": [dict(zip(headings, each, strict=True)) for each in means],
            }
        )
        return
    say(f"device: {device}")
    cells = [
        (row.work, row.peer, _amount(row.ours, row), _amount(row.theirs, row), f"{row.ratio:.2f}")
        for row in rows
    ]
    print_table(("work", "peer", "ours", "theirs", "ratio"), cells)
    say()
    print_table(
        headings, [(family, peer, f"{mean:.2f}", f"{lowest:.2f}") for family, peer, mean, lowest in means]
    )


def _amount(value: float, row: Row) -> str:
    return f"{value * 1e6:.1f} us" if row.unit == "s" else f"{value / 1e6:.1f} MB"


if __name__ == "__main__":
    main()
