"""What the browser edition takes from elsewhere. Each file is downloaded once, and then kept."""

import subprocess
import sys
import tarfile
from importlib import metadata
from pathlib import Path

import pooch

from micrograd_lesson._support.files import write_whole

CACHE = pooch.os_cache("micrograd_lesson") / "site"
PYODIDE = "314.0.8"  # the one that the pinned jupyterlite-pyodide-kernel is made for
PYODIDE_WHEELS = f"https://cdn.jsdelivr.net/pyodide/v{PYODIDE}/full"
NPM = {
    "pyodide": (PYODIDE, "9a52704e0ae5b07aaacb8e4fed9f1658e8024694a078695ea45ac79dee4cefcb"),
    "@viz-js/viz": ("3.31.0", "7dc0189874849cca2fed7cbe88bf334cd0e6e012db16657794a812ad6f2b8c70"),
    "fflate": ("0.8.2", "61fd5061e2fc8e5e3e3129f7f2fec7bd78a313e1bf4becbf1cc1cc9998d141dc"),
}


def from_npm(package: str) -> Path:
    """The folder that holds the package's files."""
    version, sha256 = NPM[package]
    folder = CACHE / f"{package.rpartition('/')[2]}-{version}"
    archive = _download(f"https://registry.npmjs.org/{package}/-/{folder.name}.tgz", sha256)
    with tarfile.open(archive) as tar:
        for member in tar:
            path = folder / member.name.removeprefix("package/")
            if not path.exists() and (file := tar.extractfile(member)):
                write_whole(path, file.read())
    return folder


def pyodide_wheel(name: str, sha256: str) -> Path:
    return _download(f"{PYODIDE_WHEELS}/{name}", sha256)


def pure_wheel(name: str) -> Path:
    """In the version that is installed here, since a widget's script is copied from here too."""
    version = metadata.version(name)
    pattern = f"{name}-{version}-*-none-any.whl"
    if not any(CACHE.glob(pattern)):
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", CACHE]
        command += ["--only-binary=:all:", "--platform=any", f"{name}=={version}"]
        if subprocess.call(list(map(str, command))):
            raise OSError(f"pip could not download {name}, for the reason above.")
    return next(CACHE.glob(pattern))


def _download(address: str, sha256: str) -> Path:
    try:
        return Path(pooch.retrieve(address, sha256, address.rpartition("/")[2], CACHE))
    except (OSError, ValueError) as error:
        why = "it has the wrong checksum" if isinstance(error, ValueError) else type(error).__name__
        raise OSError(
            f"{address} could not be downloaded ({why}). Check your connection and try again. "
            f"Or get it another way, and save it in {CACHE}."
        ) from None
