import json
from pathlib import Path

import pytest

from clref.conformance.vectors.runner import BUNDLED

OLD, LATER, TAGS = (
    json.loads((BUNDLED / f"{name}.json").read_text()) for name in ("formats", "formats_2021", "onednn_tags")
)


def run(cli, vectors, status):
    Path("any_name.json").write_text(json.dumps(vectors))
    report = json.loads(cli("vectors", "any_name.json", "--json", status=status))
    return report["passed"], report["failed"], report["skipped"]


def with_wrong_host(name):
    vector = next(vector for vector in OLD if vector["format"] == name and "device" in vector)
    return vector | {"host": vector["host"] | {"bytes": 1}}


def test_tags_of_every_rank_run_on_both_engines(cli):
    by_rank = {len(vector["dims"]): vector for vector in TAGS}
    assert run(cli, list(by_rank.values()), 0) == (len(by_rank), 0, 0)


def test_later_files_are_told_by_their_content(cli):
    assert run(cli, [*LATER[::40], with_wrong_host("bfyx")], 1) == (5, 1, 0)
    host_only = {key: value for key, value in LATER[0].items() if key != "device"}
    assert run(cli, [LATER[0], host_only], 3) == (1, 0, 1)
    assert run(cli, [with_wrong_host("bfyx")], 1) == (0, 1, 0)
    assert run(cli, [LATER[0], with_wrong_host("bfyx"), with_wrong_host("bfyx_f16")], 1) == (1, 2, 0)


@pytest.mark.parametrize(
    "vector",
    [
        TAGS[0] | {"size": 1},
        TAGS[0] | {"tag": "BA4b16a4b"},
        LATER[1] | {"format": "b_fs_yx_fsv32"},
    ],
)
def test_a_wrong_answer_fails(cli, vector):
    assert run(cli, [TAGS[20], vector], 1) == (1, 1, 0)
