"""A kernel class of your own: clref check --plugin examples/own_kernel.py --kernel reorder_copy"""

from pathlib import Path

import clref


@clref.register
class ReorderCopy(clref.Kernel):
    name = "reorder_copy"
    op = "reorder"
    source = Path(__file__).with_suffix(".cl")
    key = clref.SupportKey(
        input_formats=["bfyx"], output_formats=["bfyx"], pitches=False, different_types=False
    )

    def validate(self, problem, device):
        return "applies no mean" if "mean" in problem.inputs else None

    def priority(self, problem, device):
        return 1

    def dispatch(self, problem, device):
        count = problem.output.count
        return clref.Dispatch(
            global_size=(count + -count % 64,), local_size=(64,), params={"ELEMENTS": count}
        )
