"""Graphs of primitives: describe one, plan it, run it, and compare it between the engines."""

from clref.conformance.networks.compare import compare_network
from clref.conformance.networks.stepwise import run_network_case
from clref.layouts.network import Network
from clref.opencl_backend.networks.planner import plan_network
from clref.opencl_backend.networks.running import PlannedNetwork

__all__ = ["Network", "PlannedNetwork", "compare_network", "plan_network", "run_network_case"]
