"""Registers a kernel class for each fault of negate.cl."""

import dataclasses
from pathlib import Path

import clref

FAULTS = ("right", "wrong_in_lane_16", "zeroes_next_feature", "sets_next_feature", "crashes")


class Negate(clref.Kernel):
    op = "activation"
    source = Path(__file__).with_name("negate.cl")

    def params(self, problem, device):
        return {"FAULT": FAULTS.index(self.name)}

    def dispatch(self, problem, device):
        return dataclasses.replace(super().dispatch(problem, device), entry="negate")


for fault in FAULTS:
    clref.register(type(fault, (Negate,), {"name": fault}))
