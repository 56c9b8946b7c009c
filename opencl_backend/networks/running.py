"""Run a plan. Only the network's inputs and outputs travel between the host and the device."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from clref.layouts.engine import Tensor
from clref.layouts.network import Constant, Network, checked_inputs
from clref.layouts.ops.reorder import Reorder
from clref.opencl_backend.engine import DeviceTensor, OpenCL
from clref.opencl_backend.execution import Build, Executable, write_margins
from clref.opencl_backend.networks.plan import Plan, Step
from clref.opencl_backend.networks.planner import ForcedKernels, plan_network
from clref.opencl_backend.runtime.device import Device, open_device
from clref.opencl_backend.runtime.memory import Memory


class Machine:
    """A plan's buffers and kernels on a device, to be run a step at a time.

    `allocate` makes the buffer with a given number, so that a test can supply dirty ones with guards.
    """

    def __init__(
        self,
        plan: Plan,
        device: Device | str | int | None,
        specialised: bool | None,
        allocate: Callable[[int], Any] | None = None,
    ) -> None:
        self.plan, self._specialised = plan, specialised
        self._engine = OpenCL(device, specialised=specialised)
        self._executables: dict[Step, Executable] = {}
        self.device = self._engine.device
        buffers = [
            allocate(number) if allocate else self.device.allocate(buffer.size_bytes)
            for number, buffer in enumerate(plan.buffers)
        ]
        for buffer, (_, layout) in zip(buffers, plan.buffers, strict=True):
            if layout:
                write_margins(Memory(self.device, layout, buffer))
        self.memories = {
            name: Memory(self.device, place.layout, buffers[place.buffer])
            for name, place in plan.places.items()
        }

    def load(self, name: str, value: Any) -> None:
        """Set a tensor that has a buffer to itself, from a logical array or a tensor in its layout."""
        memory = self.memories[name]
        if isinstance(value, DeviceTensor) and value.memory.device is self.device:
            # Only its data: kernels may rely on the padding that the buffer was prepared with.
            self._engine.run(Reorder(), {"input": value}, DeviceTensor(self._engine, memory))
            return
        fresh = self._engine.tensor(value.numpy() if isinstance(value, Tensor) else value, memory.layout)
        self.device.copy(memory.buffer, fresh.memory.readable())
        memory.written()

    def fetch(self, name: str) -> DeviceTensor:
        """A copy of a node's tensor, in the layout that the network states."""
        held = DeviceTensor(self._engine, self.memories[name])
        return self._engine.run(Reorder(), {"input": held}, self.plan.nodes[name].layout)

    def build(self, step: Step) -> Build:
        places = [self.plan.places[name] for name in (*step.inputs.values(), step.output)]
        return Build.of([place.layout for place in places], self._specialised)

    def executable(self, step: Step) -> Executable:
        assert step.choice
        if step not in self._executables:
            self._executables[step] = Executable(self.device, step.choice, self.build(step))
        return self._executables[step]

    def execute(self, step: Step) -> None:
        if step.choice:
            inputs = {role: self.memories[name] for role, name in step.inputs.items()}
            self.executable(step).run(inputs, self.memories[step.output])

    def run(self, inputs: Mapping[str, Any]) -> dict[str, DeviceTensor]:
        """Every step but the setup."""
        for name, value in checked_inputs(self.plan.nodes, inputs).items():
            self.load(name, value)
        for step in self.plan.steps:
            self.execute(step)
        return {name: self.fetch(name) for name in self.plan.outputs}


class PlannedNetwork:
    """A network that is planned for a device, with its constants uploaded and reordered. It runs many times.

    `kernels` forces a kernel by layer name; the other arguments are those of `OpenCL`.
    """

    def __init__(
        self,
        network: Network,
        device: Device | str | int | None = None,
        *,
        kernels: ForcedKernels | None = None,
        deny: Collection[str] = (),
        specialised: bool | None = None,
    ) -> None:
        device = open_device(device)
        self.plan = plan = plan_network(network, device.description, kernels=kernels, deny=deny)
        self._machine = machine = Machine(plan, device, specialised)
        for name, node in plan.nodes.items():
            if isinstance(node, Constant):
                machine.load(name, node.array)
        for step in plan.setup:
            machine.execute(step)
        # Weights that were reordered need not be held twice.
        read = {*plan.outputs, *(name for step in plan.steps for name in step.inputs.values())}
        for name in {step.inputs["input"] for step in plan.setup} - read:
            del machine.memories[name]

    def run(self, inputs: Mapping[str, Any]) -> dict[str, DeviceTensor]:
        """The outputs by name, which later runs leave alone. An input is an array or a tensor."""
        return self._machine.run(inputs)
