"""Any spec, capture or saved case gives a result or a `clref.Error`."""

import contextlib
import copy
import functools
import operator
import shutil
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clref
from clref.conformance.core.archive import Archive, load
from clref.conformance.specs.space import Space
from clref.conformance.specs.spec import KEYS, make_spec

EXAMPLES = Path(__file__).parents[2] / "examples"
SPECS = [tomllib.loads(path.read_text()) for path in sorted((EXAMPLES / "keys").glob("*.toml"))]
NAMES = (*KEYS, "input0", "output1", "scratch0", "alias", "init", "range", "image", "one_of", "bytes", "N")
WORDS = ("N", "N / 0", "-N", "1.5", "input0", "output", "int2: N, N", "float: N", "f16", "u4", "a:b", "")
VALUES = st.recursive(
    st.one_of(
        st.booleans(),
        st.sampled_from((0, 1, -1, 3, 2**31, 2**63, -(2**70), 10**400, *WORDS)),
        st.floats(),
        st.text(max_size=6),
    ),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=2),
    max_leaves=4,
)


def places(tree, path=()):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield *path, key
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


def damaged(data, tree):
    """A copy in which one entry is replaced or gone, or has a new neighbour."""
    tree = copy.deepcopy(tree)
    *path, key = data.draw(st.sampled_from(list(places(tree))))
    owner, way = functools.reduce(operator.getitem, path, tree), data.draw(st.integers(0, 3))
    if way == 0:
        del owner[key]
    else:
        key = data.draw(st.sampled_from(NAMES)) if way == 1 and isinstance(owner, dict) else key
        owner[key] = data.draw(VALUES)
    return tree


@settings(max_examples=300)
@given(st.data())
def test_any_spec(data):
    keys = damaged(data, data.draw(st.sampled_from(SPECS)))
    with contextlib.suppress(clref.Error):
        space = Space(make_spec(keys, EXAMPLES / "keys"))
        assert space.config(space.simplest) or space.obstacle


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    keys = {"expect": lambda x: x.max(keepdims=True), "examples": 1, "shrink": 0, "device": "emulator"}
    summary = clref.verify(
        EXAMPLES / "keys" / "launches.toml", save_to=tmp_path_factory.mktemp("saved"), **keys
    )
    return summary.total.failures[0].saved


@settings(max_examples=60)
@given(data=st.data())
def test_any_description_of_a_saved_case(saved, data):
    case = load(saved)
    path = Archive(damaged(data, case.description), case.arrays).save(saved.parent, "damaged")
    with contextlib.suppress(clref.Error):
        assert clref.replay(path, device="emulator", offline=data.draw(st.booleans())).tallies


def with_damaged_bytes(data, content):
    start = data.draw(st.integers(0, len(content)))
    end = data.draw(st.sampled_from([start, start + 1, start + 8, len(content)]))
    return content[:start] + data.draw(st.binary(max_size=8) | st.just(b"9" * 30)) + content[end:]


@settings(max_examples=100)
@given(data=st.data())
def test_any_bytes_of_a_saved_case(saved, data):
    path = saved.with_name("bytes.npz")
    path.write_bytes(with_damaged_bytes(data, saved.read_bytes()))
    with contextlib.suppress(clref.Error):
        assert clref.replay(path, offline=True).tallies


@settings(max_examples=40)
@given(data=st.data())
def test_any_capture(tmp_path_factory, data):
    folder = shutil.copytree(
        min((EXAMPLES / "captures").glob("Enq*")), tmp_path_factory.mktemp("one") / "launch"
    )
    path = data.draw(st.sampled_from(sorted(each for each in folder.rglob("*") if each.is_file())))
    path.write_bytes(with_damaged_bytes(data, path.read_bytes()))
    with contextlib.suppress(clref.Error):
        assert clref.inspect(folder, jobs=1).tallies
