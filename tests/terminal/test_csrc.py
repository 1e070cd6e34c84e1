"""Builds harness.c with every warning as an error, and runs it under the sanitizers."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CSRC = Path(__file__).parents[2] / "csrc"
SEED = "1"

pytestmark = pytest.mark.skipif(
    sys.platform == "win32" or not shutil.which("cc"), reason="needs POSIX and a C compiler"
)


@pytest.fixture(scope="module", params=["address,undefined", "thread"])
def harness(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("harness")
    cc = ["cc", f"-fsanitize={request.param}", "-fno-sanitize-recover=all", "-g", "-O1", "-pthread"]

    (folder / "empty.c").write_text("int main(void) { return 0; }\n")
    for command in ([*cc, "empty.c", "-o", "empty"], ["./empty"]):
        if subprocess.run(command, cwd=folder, capture_output=True).returncode:
            pytest.skip(f"-fsanitize={request.param} does not work on this machine")

    sources = [Path(__file__).with_name("harness.c"), *CSRC.glob("*.c")]
    libraries = ["-lutil"] if sys.platform == "linux" else []
    strict = ["-Wall", "-Wextra", "-Werror"] + ["-DAS_ON_DARWIN"] * (request.param == "thread")
    subprocess.run([*cc, *strict, "-I", CSRC, *sources, *libraries], cwd=folder, check=True)
    return folder / "a.out"


@pytest.mark.parametrize("name", ["probes", "noise", "ring", "terminals", "descriptors"])
def test_harness(harness: Path, name: str) -> None:
    run = subprocess.run([harness, name, SEED], capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, "passed\n", "")
