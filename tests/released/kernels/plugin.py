from pathlib import Path

import clref


@clref.register
class CopiesNothing(clref.Kernel):
    name = "copies_nothing"
    op = "reorder"
    source = Path(__file__).with_name("copies_nothing.cl")
