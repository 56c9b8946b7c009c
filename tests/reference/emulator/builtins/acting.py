"""Sweeps of the built-in functions that use memory, or that know of other work-items."""

import itertools

import numpy as np

from tests.reference.emulator.builtins.sweeping import (
    FLOATS,
    INTEL,
    ROUNDINGS,
    RUNTIMES,
    Call,
    Sweep,
    drawn,
    dtype_of,
    mixed,
    runtimes_for,
    vector,
)

WIDTHS = (2, 3, 4, 8, 16)
EIGHT_LANES = "__attribute__((intel_reqd_sub_group_size(8)))"
FORMS = ("reduce", "scan_inclusive", "scan_exclusive")


def work_items():
    names = ["global_id", "local_id", "group_id", "global_offset", "global_size", "local_size"]
    names += ["enqueued_local_size", "num_groups"]
    calls = [Call(f"get_{name}({axis})", "ulong") for name in names for axis in (0, 1, 2, "i % 3")]
    calls += [Call(f"get_{name}()", "ulong") for name in ("work_dim", "global_linear_id", "local_linear_id")]
    yield Sweep("work-items", calls, size=(6, 4, 9), local=(3, 2, 3), offset=(5, 0, 7))
    yield Sweep("smaller last groups", calls, size=(7, 5), local=(3, 2), offset=(1, 2), runtimes=INTEL)
    names = ["sub_group_local_id", "sub_group_id", "sub_group_size", "max_sub_group_size", "num_sub_groups"]
    calls = [Call(f"get_{name}()", "uint") for name in (*names, "enqueued_num_sub_groups")]
    yield Sweep("sub-groups", calls, size=(48,), local=(24,), head=EIGHT_LANES)
    yield Sweep("partial sub-groups", calls, size=(50,), local=(20,), head=EIGHT_LANES, runtimes=INTEL)


def barriers():
    exchanges = {
        "barrier(CLK_LOCAL_MEM_FENCE)": 15,
        "work_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)": 9,
        "work_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_work_group)": 12,
        "sub_group_barrier(CLK_LOCAL_MEM_FENCE)": 7,
    }
    calls = [
        Call(f"(tile[{row}][i % 16] = i, {barrier}, tile[{row}][i % 16 ^ {flip}])", "int")
        for row, (barrier, flip) in enumerate(exchanges.items())
    ]
    calls += [
        Call(f"to_{space}({pointer}) == {pointer}", "int")
        for space in ("global", "local", "private")
        for pointer in ("(int *)in", "(int *)tile", "&own")
        if space[0] == {"(int *)in": "g", "(int *)tile": "l", "&own": "p"}[pointer]
    ]
    setup = """local int tile[4][16]; int own; prefetch(in, 4);
    mem_fence(get_fence((int *)in)); read_mem_fence(CLK_GLOBAL_MEM_FENCE);
    write_mem_fence(CLK_LOCAL_MEM_FENCE);
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_work_group);"""
    yield Sweep("barriers", calls, {"in": drawn("int", 4)}, setup, local=(16,), head=EIGHT_LANES)


def vector_accesses():
    for scalars in (("char", "ushort", "float", "long"), ("half", "double")):
        calls, values, setup = [], {}, ""
        for scalar, width in itertools.product(scalars, WIDTHS):
            name = f"{scalar}_{width}"
            values |= {f"{scalar}s": mixed(scalar, 1040), name: np.zeros(1040, dtype_of(scalar))}
            calls.append(Call(f"vload{width}(i, {scalar}s + 1)", scalar, width))
            setup += f"vstore{width}(vload{width}(0, {scalar}s + i), i, {name} + 3);\n"
        yield Sweep(f"vload of {scalars[0]}", calls, values, setup, runtimes=runtimes_for(*scalars))
    halves = {"halves": np.arange(2**16, dtype=np.uint16).view(np.float16)}
    calls = [
        Call(f"vload{a}_half{vector('', width)}(i + {step}, halves + {start})", "float", width)
        for a, start in (("", 1), ("a", 16))
        for width in (1, *WIDTHS)
        for step in (0, 63000 // (width + (width == 3)) - 2000)
        if not (a and width == 1)
    ]
    yield Sweep("vload_half", calls, halves, size=(2048,))
    for scalar in ("float", "double"):
        values, setup = {"in": around_halves(scalar)}, ""
        for a, width, rounding in itertools.product(("", "a"), (1, *WIDTHS), ROUNDINGS):
            if not (a and width == 1):
                name = f"vstore{a}_half{vector('', width)}{rounding}"
                values[f"by_{name}"] = np.zeros(values["in"].size * 2, np.float16)
                data = f"vload{width}(i, in)" if width > 1 else "in[i]"
                setup += f"if (i < {values['in'].size // width}) {name}({data}, i, by_{name});\n"
        yield Sweep(f"vstore_half of {scalar}", [], values, setup, size=values["in"].shape)


def around_halves(scalar):
    """Halves, the ties between them, and the nearest neighbours of both."""
    dtype = dtype_of(scalar)
    halves = mixed("half", 128).astype(dtype)
    with np.errstate(all="ignore"):
        steps = np.copysign(2.0 ** np.maximum(np.frexp(halves)[1] - 12, -25), halves).astype(dtype)
    points = np.concatenate([halves, halves + steps])
    beside = [np.nextafter(points, dtype.type(goal)) for goal in (np.inf, -np.inf)]
    return np.concatenate([points, *beside, mixed(scalar, 128)])


def atomics():
    """Each item acts on a place of its own, and then all act on one, in an order that does not matter."""
    for prefix, scalars in (("atomic", ("int", "uint")), ("atom", ("int", "long", "ulong"))):
        forms = [f"{prefix}_{name}(@, b)" for name in ("add", "sub", "min", "max", "and", "or", "xor")]
        forms += [f"{prefix}_inc(@)", f"{prefix}_dec(@)"]
        ordered = [f"{prefix}_xchg(@, b)", f"{prefix}_cmpxchg(@, i % 2 ? a : b, ~b)"]
        for scalar in scalars:
            yield atomic_sweep(f"{prefix} of {scalar}", scalar, scalar, forms, ordered, "-cl-std=CL1.2")
    yield atomic_sweep("atomic of float", "float", "float", [], ["atomic_xchg(@, b)"], "-cl-std=CL1.2")
    for scalar in ("int", "ulong", "float"):
        forms, ordered = [], ["(atomic_init(@, b), a)"]
        for suffix, order in (("", ""), ("_explicit", ", memory_order_relaxed")):
            if scalar != "float":
                names = ("add", "sub", "min", "max", "and", "or", "xor")
                forms += [f"atomic_fetch_{name}{suffix}(@, b{order})" for name in names]
            ordered += [f"atomic_load{suffix}(@{order})", f"atomic_exchange{suffix}(@, b{order})"]
            ordered.append(f"(atomic_store{suffix}(@, b{order}), a)")
            for strength in ("strong", "weak"):
                exchange = f"atomic_compare_exchange_{strength}{suffix}(@, &seen, -b{order * 2})"
                ordered += [f"(seen = i % 2 ? a : b, {exchange})", f"(seen = b, {exchange}, seen)"]
        yield atomic_sweep(f"atomic_{scalar}", scalar, f"atomic_{scalar}", forms, ordered, "-cl-std=CL3.0")
    flag, relaxed = "(global atomic_flag *)flags + i", "memory_order_relaxed"
    calls = [
        f"atomic_flag_test_and_set({flag})",
        f"atomic_flag_test_and_set_explicit({flag}, {relaxed})",
        f"(atomic_flag_clear({flag}), atomic_flag_test_and_set({flag}))",
        f"(atomic_flag_clear_explicit({flag}, {relaxed}), 0)",
    ]
    yield Sweep("atomic_flag", [Call(each, "int") for each in calls], {"flags": np.zeros(64, np.int32)})


def atomic_sweep(name, scalar, held, forms, ordered, options):
    first, every = mixed(scalar, 64), [*forms, *ordered]
    values = {"second": mixed(scalar, 64, 1), "own": np.tile(first, (len(every), 1))}
    values["common"] = np.tile(first[:4], (len(every), 1))
    setup = f"""const {scalar} a = own[i], b = second[i]; {scalar} seen;
    local {scalar} near[{len(every)}][4];
    if (i % 32 < 4) for (int row = 0; row < {len(every)}; row++) near[row][i % 32] = a;
    barrier(CLK_LOCAL_MEM_FENCE);\n"""
    for row, form in enumerate(forms):
        setup += form.replace("@", f"(global {held} *)common + {4 * row} + i % 4") + ";\n"
        setup += form.replace("@", f"(local {held} *)near[{row}] + i % 4") + ";\n"
    setup += "barrier(CLK_LOCAL_MEM_FENCE);"
    calls = [form.replace("@", f"(global {held} *)own + {64 * row} + i") for row, form in enumerate(every)]
    calls += [f"near[{row}][i % 4]" for row in range(len(forms))]
    return Sweep(name, [Call(each, scalar) for each in calls], values, setup, local=(32,), options=options)


def async_copies():
    for scalar, width in (("char", 1), ("float", 3), ("long", 4)):
        kind = vector(scalar, width)
        values = {"in": mixed(scalar, 1024), "dense": np.zeros(1024, dtype_of(scalar))}
        values["spread"] = values["dense"].copy()
        setup = f"""local {kind} first[20], second[7]; const int start = get_group_id(0) * 50;
        event_t events[2] = {{async_work_group_copy(first, (global {kind} *)in + start, 20, 0),
            async_work_group_strided_copy(second, (global {kind} *)in + start + 1, 7, 3, 0)}};
        wait_group_events(2, events);
        event_t event = async_work_group_copy((global {kind} *)dense + start, second, 7, 0);
        event = async_work_group_strided_copy((global {kind} *)spread + start, first, 20, 2, event);
        wait_group_events(1, &event);"""
        calls = [Call("first[i % 20]", scalar, width), Call("second[i % 7]", scalar, width)]
        if width == 3:
            # The fourth component is padding, which a copy may leave out.
            values["in"][3::4] = 0
        yield Sweep(f"async copies of {kind}", calls, values, setup, local=(16,))


def collectives():
    for team, scalars, runtimes in (
        ("work_group", ("int", "ulong", "float"), RUNTIMES),
        ("sub_group", ("int", "uint", "long", "float", "double"), RUNTIMES),
        ("intel_sub_group", ("uchar", "short"), INTEL),
        ("sub_group", ("half", "char", "ushort"), INTEL),
    ):
        calls, values = [], {}
        for scalar in scalars:
            values[f"{scalar}s"] = terms = mixed(scalar, 96)
            if scalar in FLOATS:
                # Sums of these are exact, in any order.
                terms[:] = np.random.default_rng(0).integers(-40, 40, 96) / 4
            for form, operator in itertools.product(FORMS, ("add", "min", "max")):
                calls.append(Call(f"{team}_{form}_{operator}({scalar}s[i])", scalar))
            calls.append(Call(f"{team}_broadcast({scalar}s[i], get_group_id(0) + 1)", scalar))
        if "int" in scalars:
            votes = itertools.product(("all", "any"), ("i - 30", "(i == 30) << 9"))
            calls += [Call(f"{team}_{vote}({condition}) != 0", "int") for vote, condition in votes]
        name = f"{team} of {scalars[0]}"
        yield Sweep(name, calls, values, size=(96,), local=(24,), head=EIGHT_LANES, runtimes=runtimes)
        if team == "sub_group" and "int" in scalars:
            yield Sweep(
                f"partial {name}", calls, values, size=(84,), local=(21,), head=EIGHT_LANES, runtimes=INTEL
            )
    calls = ["work_group_broadcast(i, 2, 1, 1)", "work_group_scan_exclusive_add(i)"]
    yield Sweep("work_group in 3-D", [Call(each, "int") for each in calls], size=(6, 4, 2), local=(3, 2, 2))
    yield Sweep(
        "work_group in 2-D", [Call("work_group_broadcast(i, 2, 1)", "int")], size=(6, 4), local=(3, 2)
    )


def shuffles():
    for kinds in ((("int", 1), ("float", 4), ("long", 1)), (("half", 1), ("uchar", 8), ("short", 2))):
        calls, values = [], {}
        for scalar, width in kinds:
            values[f"{scalar}s"] = mixed(scalar, 128 * width)
            a, b = (f"((global {vector(scalar, width)} *){scalar}s)[i + {step}]" for step in (0, 64))
            texts = [f"intel_sub_group_shuffle{name}({a}, i * i % 8)" for name in ("", "_xor")]
            texts += [f"intel_sub_group_shuffle_{name}({a}, {b}, i * i % 9)" for name in ("down", "up")]
            if width == 1:
                texts += [f"sub_group_shuffle{name}({a}, i * i % 8)" for name in ("", "_xor")]
            calls += [Call(text, scalar, width) for text in texts]
        runtimes = runtimes_for(kinds[0][0])
        yield Sweep(
            f"shuffles of {kinds[0][0]}", calls, values, local=(16,), head=EIGHT_LANES, runtimes=runtimes
        )
    calls = [
        Call("sub_group_shuffle_down(i, 3)", "int", domain=np.arange(64)[:, None] % 8 < 5),
        Call("sub_group_shuffle_up(i, 3)", "int", domain=np.arange(64)[:, None] % 8 >= 3),
    ]
    yield Sweep("relative shuffles", calls, local=(16,), head=EIGHT_LANES, runtimes=INTEL)


BLOCKS = {"": "uint", "_ui": "uint", "_us": "ushort", "_uc": "uchar", "_ul": "ulong"}


def block_widths(suffix):
    return (1, 2, 4, 8, 16) if suffix == "_uc" else (1, 2, 4, 8)


def block_accesses():
    for suffix, scalar in BLOCKS.items():
        calls, values, setup = [], {"in": drawn(scalar, 1100)}, ""
        for width in block_widths(suffix):
            name, start = f"{suffix}{vector('', width)}", f"i / 8 * {max(8 * width, 16)}"
            calls.append(Call(f"intel_sub_group_block_read{name}(in + 4 + {start})", scalar, width))
            values[f"by{name}_"] = np.zeros(1100, dtype_of(scalar))
            data = f"((global {vector(scalar, width)} *)in)[i]"
            setup += f"intel_sub_group_block_write{name}(by{name}_ + {start}, {data});\n"
        runtimes = INTEL if suffix in ("_ui", "_ul") else RUNTIMES
        yield Sweep(f"blocks{suffix}", calls, values, setup, local=(16,), head=EIGHT_LANES, runtimes=runtimes)
    setup = """local uint tile[32] __attribute__((aligned(16)));
    local uint *own = tile + get_sub_group_id() * 16;
    intel_sub_group_block_write2(own, (uint2)(i, -i)); barrier(CLK_LOCAL_MEM_FENCE);"""
    calls = [Call("tile[i % 16 * 2]", "uint"), Call("intel_sub_group_block_read4(tile)", "uint", 4)]
    yield Sweep("local blocks", calls, {}, setup, local=(16,), head=EIGHT_LANES, runtimes=INTEL)


_MAKERS = (
    work_items,
    barriers,
    vector_accesses,
    atomics,
    async_copies,
    collectives,
    shuffles,
    block_accesses,
)
ACTING = [sweep for make in _MAKERS for sweep in make()]
