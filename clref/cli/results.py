"""Print a result of the layout debugger, as text or as JSON."""

from typing import Any, Protocol

from clref.cli.output import ALL_WELL, COULD_NOT_RUN, WRONG_RESULT, print_json, say

STATUS = {"pass": ALL_WELL, "fail": WRONG_RESULT, "inconclusive": COULD_NOT_RUN}


class Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


def show(result: Result, as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        say(str(result))
