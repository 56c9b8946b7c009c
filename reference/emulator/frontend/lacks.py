"""Tell what the emulator lacks from a kernel's own errors, and compile around the functions that need it."""

import itertools
import re
from collections.abc import Iterator

from clref.reference.emulator.frontend.clang import ClangRun, CompilerError, run_clang
from clref.reference.emulator.frontend.extensions import EXTENSIONS, declarations
from clref.reference.emulator.frontend.functions import LACKING, OTHER_IMAGES
from clref.reference.emulator.frontend.options import Dialect

_VENDORS = re.compile(
    # A name such as IMG_WIDTH or src_img is more likely the user's.
    r"(qcom|QCOM|arm|amd|intel|nv)_\w+|\w+_(qcom|QCOM|amd|intel)|CLK_(\w+_)?(QCOM|ARM|AMD|INTEL|IMG)(_\w+)?"
    r"|img_(dot_interleaved|matmul|bit_interleave|swap)\w*"
    r"|__(builtin|nvvm|nv|spirv|ockl|ocml|amdgcn)_\w+"
    # Qualcomm's compiler has vectors of 32.
    r"|(u?(char|short|int|long)|half|float)32"
)
_NAMES = {
    "device enqueue": r"enqueue_(kernel|marker)|ndrange_(t|\dD)|(queue|clk_event)_t|get_default_queue"
    r"|CLK_ENQUEUE_\w+|CLK_NULL_(EVENT|QUEUE)|kernel_enqueue_flags_t|(create_user|retain|release|is_valid)_event"
    r"|set_user_event_status|capture_event_profiling_info|get_kernel_\w+(_size|_multiple|_for_ndrange)",
    "pipes": r"(\w+_)?(read|write)_pipe|reserve_id_t|get_pipe_\w+",
    "an extension of sub-groups": r"get_sub_group_\w\w_mask"
    r"|sub_group_(elect|(inverse_)?ballot|non_uniform|clustered|rotate|broadcast_first)\w*",
    "an extension": r"bitfield_(insert|extract_(un)?signed)|bit_reverse|clock_read_\w+"
    r"|async_work_group_copy_(2D2D|3D3D)|async_work_group_copy_fence|get_image_num_(mip_levels|samples)"
    r"|work_group_(reduce|scan_..clusive)_(mul|(logical_)?(and|or|xor))",
}
_MESSAGES = {
    "inline assembly": r"\basm\b|inline assembly",
    "pipes": r"'pipe'",
    "blocks": r"^blocks support",
    # A float converts equally well to each of the integers that there are overloads for.
    "atomic arithmetic on floats": r"^call to 'atomic_fetch_(add|sub|min|max)(_explicit)?' is ambiguous",
}
_EXTENSION = re.compile(r"\bcl_(?:khr|ext|intel|qcom|arm|amd|nv|img)_\w+")
_FLOAT_ATOMIC = re.compile(r"(?s)call to 'atomic_fetch_\w+'.* from '[\w ]*atomic_(half|float|double) \*")
_LINE_MARKER = re.compile(rb"(?m)^# \d+ .*")
_BRACE = re.compile(rb""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\n#.*|[{}]""")


def lack_of(error: CompilerError) -> str:
    """What the emulator would need in order to compile past the error. Empty if the kernel is at fault."""
    for what, pattern in _MESSAGES.items():
        if re.search(pattern, error.message):
            return what
    if name := error.undeclared:
        for what, pattern in _NAMES.items():
            if re.fullmatch(pattern, name):
                return f"{name}, which belongs to {what}"
        return f"{name}, which is a vendor's own" if _is_foreign(name) else ""
    if _FLOAT_ATOMIC.search(error.text):
        return "atomic arithmetic on floats"
    if match := re.search(rf"\b{OTHER_IMAGES}_t\b", error.text):
        return f"images of the type {match[0]}"
    missing = (name for name in _EXTENSION.findall(error.message) if name not in EXTENSIONS)
    return next((f"the extension {name}" for name in missing), "")


def compile_around_lacks(text: str, dialect: Dialect) -> ClangRun:
    """A function whose first error is a lack gets a body that only names it, so that the others can run."""
    preprocessed = run_clang(text, dialect, "-E")
    if preprocessed.errors:
        return preprocessed
    code = preprocessed.output.encode()
    # Without its line markers, the errors of the text tell their places in it.
    unmarked = _LINE_MARKER.sub(lambda marker: b" " * len(marker[0]), code)
    starts = [0, *itertools.accumulate(len(line) + 1 for line in code.split(b"\n"))]
    errors = run_clang(unmarked.decode(), dialect, "-fsyntax-only").errors
    places = [(starts[each.at.line - 1] + each.column - 1, each) for each in errors if each.at.line]
    for start, end in reversed(list(_braces(code))):
        inside = [(offset, error) for offset, error in places if start <= offset < end]
        if inside and (lack := lack_of(inside[0][1])):
            before, after = _emptied(code[start : inside[0][0]]), _emptied(code[inside[0][0] : end])
            call = f'void __lack_{start}(void) __asm__("{LACKING}{lack}"); __lack_{start}();'
            code = code[:start] + before + call.encode() + after + code[end:]
    return run_clang(code.decode(), dialect)


def _is_foreign(name: str) -> bool:
    """A function of an extension that was switched off is unknown on purpose."""
    ours = declarations(frozenset(EXTENSIONS), 300).values()
    return bool(_VENDORS.fullmatch(name)) and not any(f" {name}(" in family for family in ours)


def _braces(code: bytes) -> Iterator[tuple[int, int]]:
    """The inside of each function's body."""
    depth = start = 0
    for mark in _BRACE.finditer(code):
        if mark[0] == b"{":
            start = start if depth else mark.end()
            depth += 1
        elif mark[0] == b"}":
            depth -= 1
            if depth == 0 and _follows_parameters(code, start - 1):
                yield start, mark.start()


def _follows_parameters(code: bytes, brace: int) -> bool:
    """That tells a function's body from a struct's members and from an initialiser."""
    before = code[max(brace - 2000, 0) : brace]
    return _LINE_MARKER.sub(b"", before).rstrip().endswith(b")")


def _emptied(code: bytes) -> bytes:
    """Only what keeps the lines numbered."""
    return b"\n".join(line if _LINE_MARKER.match(line) else b"" for line in code.split(b"\n"))
