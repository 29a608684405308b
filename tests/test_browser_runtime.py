"""What the browser edition is built from. The official Pyodide's wheels are never fetched here."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tools.website import build
from tools.website.browser import pinned, runtime


@pytest.fixture(scope="module")
def local():
    if not (folder := os.environ.get("MICROGRAD_LESSON_PYODIDE")):
        pytest.skip("MICROGRAD_LESSON_PYODIDE must name the folder of a Pyodide.")
    return Path(folder)


def test_the_official_pyodide_has_what_the_lessons_import(local, tmp_path, monkeypatch):
    asked = {}

    def wheel(name, sha256):
        asked[name] = sha256
        return Path(__file__)

    monkeypatch.setattr(pinned, "pyodide_wheel", wheel)
    runtime.assemble(tmp_path)
    packages = json.loads((tmp_path / runtime.LOCK).read_bytes())["packages"]
    official = json.loads((pinned.from_npm("pyodide") / runtime.LOCK).read_bytes())["packages"]
    assert asked.items() <= {(p["file_name"], p["sha256"]) for p in official.values()}
    for package in packages.values():
        assert (tmp_path / package["file_name"]).is_file()
        assert package["package_type"] == "package"  # start.mjs unpacks only wheels
        assert set(package["depends"]) <= set(packages)
    imports = {name for package in packages.values() for name in package["imports"]}
    assert {"pandas", "safetensors", "PIL", "matplotlib_inline", "anywidget"} <= imports
    used = {
        name for each in runtime.read_lock(local)["packages"].values() for name in each["imports"]
    }
    assert used - imports <= {"ipython_pygments_lexers"}  # which the kernel never imports


def test_the_pinned_pyodide_is_the_kernels():
    from jupyterlite_pyodide_kernel import constants

    assert pinned.PYODIDE_WHEELS == constants.PYODIDE_CDN_URL


@pytest.mark.parametrize(
    ("pattern", "content", "said"),
    [
        ("pyodide.asm.wasm", None, "has no pyodide.asm.wasm"),
        ("pyodide.mjs", 'version = "0.27.0"', "another version of Pyodide"),
        ("pyodide-lock.json", '{"packages": {}}', "does not list"),
        ("pyodide-lock.json", "<html>", "pyodide-lock.json is damaged"),
        ("numpy-*.whl", "cut short", "is missing or damaged"),
    ],
)
def test_a_wrong_local_copy_is_refused_at_once(
    local, tmp_path, monkeypatch, capsys, pattern, content, said
):
    copy = tmp_path / "pyodide"
    copy.mkdir()
    for name in [*runtime.CORE_FILES, runtime.LOCK]:
        shutil.copyfile(local / name, copy / name)
    for package in runtime.read_lock(local)["packages"].values():
        shutil.copyfile(local / package["file_name"], copy / package["file_name"])
    path = next(copy.glob(pattern))
    path.write_text(content) if content else path.unlink()
    monkeypatch.setattr("sys.argv", ["site", f"--out={tmp_path / 'site'}", f"--pyodide={copy}"])
    with pytest.raises(SystemExit):
        build.main()
    assert said in capsys.readouterr().err
