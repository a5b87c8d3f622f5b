import http.server
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


def run_demo(checkout, **environment):
    result = subprocess.run(
        [sys.executable, "-m", "examples.demo"],
        cwd=checkout,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


class Refusal(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(403)

    do_HEAD = do_GET


@pytest.fixture
def refusing_hub():
    with http.server.HTTPServer(("127.0.0.1", 0), Refusal) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_related_sentences_are_the_most_similar(real_model):
    real_model("minilm")
    output = run_demo(ROOT)
    rows = re.findall(r"^ \d((?: +-?\d\.\d\d){4})", output, re.MULTILINE)
    similarity = np.array([row.split() for row in rows], float)
    assert np.diag(similarity).tolist() == [1, 1, 1, 1]
    assert (similarity - np.eye(4)).argmax(axis=1).tolist() == [1, 0, 3, 2]
    assert "ms a run" in output
    assert re.search(r"^CPUExecutionProvider +\d+ ", output, re.MULTILINE)


def test_without_the_hub_it_says_so_and_runs_resnet(tmp_path, refusing_hub):
    # A copy of the checkout has an empty model cache.
    for folder in ("examples", "tools"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    output = run_demo(tmp_path, HF_ENDPOINT=refusing_hub, HF_HOME=str(tmp_path / "hub"), no_proxy="127.0.0.1")
    assert "hub cannot be reached" in output
    assert "1000 class probabilities that sum to 1.000" in output
    assert list((tmp_path / ".cache" / "models").iterdir()) == []
