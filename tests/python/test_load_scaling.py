"""Loading grows in step with the graph. Instructions are counted, since times also show the size of the caches."""

import os
import re
import shutil
import subprocess

import pytest

import large_graphs


@pytest.mark.parametrize("shape", large_graphs.SHAPES)
def test_ten_times_the_nodes_take_ten_times_the_instructions(programs, tmp_path, shape):
    if shutil.which("valgrind") is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("valgrind is not installed")

    def instructions(count):
        (tmp_path / "model.onnx").write_bytes(shape(count).SerializeToString())
        counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no"]
        command = [*counter, programs / "turnout", "run", "model.onnx", "--providers", "cpu"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200, check=True)
        return int(re.search(r"I\s+refs:\s+([\d,]+)", result.stderr)[1].replace(",", ""))

    start_up, small, large = map(instructions, [4, 500, 5000])
    assert large - start_up < 11 * (small - start_up)
