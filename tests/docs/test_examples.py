"""Every Python and shell example of the README and the docs, page by page and in order."""

import re
import shlex
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack
from types import ModuleType

import pytest

from tests.docs.readers_files import ROOT, write

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
BLOCK = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)
# These set a machine up, need TRL or need a GPU. `.ci/run` and tests/test_install.py run the first
# kind, and tests/rewards/test_trl.py the second.
NOT_RUN = re.compile(r"^(make|pip|python examples/grpo|benchmarks/gpu/)|--device cuda")
QUICK = re.compile(
    r"README|index|extending|tutorials/.*|metrics/(counting|summary)|reference/(graph|summary)"
    r"|guides/(cli|compat|explanations|graph|python|rewards|transport)"
)


def case(page):
    name = page.relative_to(ROOT).with_suffix("").as_posix().removeprefix("docs/")
    return pytest.param(page, id=name, marks=[] if QUICK.fullmatch(name) else pytest.mark.full)


PAGES = [
    case(page)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def serve(words, port, servers):
    """Start a server in place of the one before, and wait until it answers."""
    servers.close()
    where = [] if "--port" in words else ["--port", str(port)]
    server = servers.enter_context(subprocess.Popen([sys.executable, "-m", *words, *where]))
    servers.callback(server.terminate)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while server.poll() is None:
        try:
            return direct.open(f"http://127.0.0.1:{port}/health", timeout=5).close()
        except OSError:
            time.sleep(0.2)
    pytest.fail("the server ended")


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, cli, capfd, tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEXTMETRICS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    # A module, so that what an example defines can be pickled.
    monkeypatch.setitem(sys.modules, "example", script := ModuleType("example"))
    variables, port = vars(script), free_port()
    variables |= write(tmp_path, tmp_path / "cache")

    def run(line, servers):
        if not line.startswith("textmetrics "):
            line = re.sub(r"^python ", f"{sys.executable} ", line)
            line = line.replace("curl ", "curl --fail --noproxy '*' ")
            return subprocess.run(line, shell=True, check=True)
        for stage in line.split(" | "):
            words = shlex.split(stage, comments=True)
            if words[1] == "serve":
                return serve(words, port, servers)
            if words[1] == "train":  # a whole recipe takes many minutes
                words += ["--steps=2", "--overwrite"]
                words += [] if "--encoder" in words else [f"--encoder={tiny_model('bert')}"]
            capfd.readouterr()
            result = cli(*("piped" if word == "-" else word for word in words[1:]))
            assert result.status == 0, f"{stage}\n{result.err}"
            (tmp_path / "piped").write_text(result.out, "utf-8")

    with ExitStack() as servers:
        for language, block in BLOCK.findall(page.read_text("utf-8")):
            block = re.sub(r"(?<=--port )8000|(?<=:)8000", str(port), block)
            if language == "python":
                exec(block, variables)
                continue
            for line in block.replace("\\\n", " ").splitlines():
                if not NOT_RUN.search(line):
                    run(line, servers)
