"""`clref devices --install`, from a channel whose one package registers the PoCL that is here already."""

import functools
import hashlib
import http.server
import io
import json
import signal
import socket
import tarfile
import threading

import pytest

INSTALL = ("-m", "clref", "devices", "--install", "--json")
PACKAGE = "pocl-cpu-7.1-0.tar.bz2"


def write_channel(folder, library):
    index = {"name": "pocl-cpu", "version": "7.1", "build": "0", "build_number": 0, "subdir": "noarch"}
    icd = "etc/OpenCL/vendors/pocl.icd"
    (folder / "noarch").mkdir(parents=True, exist_ok=True)
    with tarfile.open(folder / "noarch" / PACKAGE, "w:bz2") as archive:
        for name, text in {"info/index.json": json.dumps(index), "info/files": icd, icd: library}.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    content = (folder / "noarch" / PACKAGE).read_bytes()
    record = index | {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    (folder / "noarch" / "repodata.json").write_text(json.dumps({"packages": {PACKAGE: record}}))


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path.endswith(PACKAGE):
            self.server.downloads.append(self.path)
            self.server.asked.set()
            self.server.may_answer.wait()
        super().do_GET()

    def log_message(self, *args):
        pass


@pytest.fixture
def server(pocl, tmp_path):
    write_channel(tmp_path / "channel", pocl.identity.library)
    handler = functools.partial(Handler, directory=tmp_path / "channel")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.downloads, server.asked, server.may_answer = [], threading.Event(), threading.Event()
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.may_answer.set()
        server.shutdown()


@pytest.fixture
def settings(server, tmp_path):
    return {"CLREF_DATA": tmp_path / "data", "CLREF_CHANNEL": f"http://127.0.0.1:{server.server_port}/"}


def folders(settings):
    """What the data folder holds: nothing, or a link and its target."""
    return [path for path in settings["CLREF_DATA"].iterdir() if path.is_dir()]


def is_installed(settings):
    return len(folders(settings)) == 2 and len({path.resolve() for path in folders(settings)}) == 1


def test_two_installations_fetch_once_and_clref_finds_the_result(start, server, settings, pocl):
    processes = [start(*INSTALL, **settings) for _ in range(2)]
    printed = [process.communicate() for process in processes]
    assert sorted(errors.partition(" installed")[0] for _, errors in printed) == [
        "PoCL is now",
        "PoCL was already",
    ]
    for listing, _ in printed:
        assert pocl.identity.library in [each["library"] for each in json.loads(listing)["devices"]]
    assert len(server.downloads) == 1 and is_installed(settings)


@pytest.mark.slow
@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_installation_leaves_nothing_in_use(start, python, server, settings, interruption):
    server.may_answer.clear()
    process = start(*INSTALL, **settings)
    assert server.asked.wait(120)
    process.send_signal(interruption)
    assert process.wait() != 0
    assert not any(path.is_symlink() for path in folders(settings))
    server.may_answer.set()
    assert python(*INSTALL, **settings).returncode == 0 and is_installed(settings)


@pytest.mark.slow
def test_a_damaged_installation_is_replaced(python, settings):
    python(*INSTALL, **settings)
    (folders(settings)[0] / "etc" / "OpenCL" / "vendors" / "pocl.icd").write_text("/missing/libpocl.so")
    assert "is now installed" in python(*INSTALL, **settings).stderr and is_installed(settings)


def test_a_runtime_that_does_not_work_is_not_kept(python, settings, tmp_path):
    write_channel(tmp_path / "channel", str(tmp_path / "libmissing.so"))
    result = python(*INSTALL, **settings)
    assert result.returncode == 3 and "does not work" in result.stderr and not folders(settings)


def test_no_network_is_one_line_with_the_other_ways(python, settings):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = python(
            *INSTALL, **settings | {"CLREF_CHANNEL": f"http://127.0.0.1:{deaf.getsockname()[1]}/"}
        )
    assert (result.returncode, result.stderr.count("\n")) == (3, 1) and not folders(settings)
    assert "check the network" in result.stderr and "pocl-opencl-icd" in result.stderr


def test_a_missing_extra_is_named(python, settings):
    script = "import sys; sys.modules['rattler'] = None; from clref.cli.main import main; main()"
    result = python("-c", script, "devices", "--install", **settings)
    assert result.returncode == 3 and ".[pocl]" in result.stderr


def test_progress_is_reported_in_bytes(python, settings, tmp_path):
    script = "from clref.opencl_backend.runtime.installation import install; install(print)"
    size = (tmp_path / "channel" / "noarch" / PACKAGE).stat().st_size
    assert python("-c", script, **settings).stdout.splitlines()[-1] == str((size, size))
