"""Have the system confine a program: with bubblewrap on Linux, and sandbox-exec on macOS."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from micrograd_lesson._support.published_lessons import PACKAGE
from micrograd_lesson.classroom.marks import provisions

LINUX_FILES = """
/bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/local/lib /etc/ld.so.cache /etc/alternatives
/etc/fonts /usr/share/fonts /usr/share/fontconfig /usr/share/zoneinfo /sys/devices/system/cpu
"""
MACOS_FILES = """
/bin /usr/bin /usr/lib /usr/share /System/Library /Library/Fonts
/opt/homebrew/Cellar /usr/local/Cellar /opt/local/lib
"""
MACOS_RULES = """
(version 1)
(deny default)
(import "system.sb")
(deny network*)
(allow process-fork process-exec sysctl-read file-read-metadata file-map-executable ipc-posix-sem)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow file-read-data (literal (param "ABOVE_PACKAGE")))
(allow file-read* file-write* (subpath (param "OWN")))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local unix-socket (subpath (param "OWN"))))
(allow network-outbound (remote unix-socket (subpath (param "OWN"))))
"""
NO_MEANS = "This system has no means to confine the students' code. On Windows, grade in WSL 2."
NO_BUBBLEWRAP = (
    "Confining the students' code needs bubblewrap. Install it, as with "
    "`sudo apt install bubblewrap` or `sudo dnf install bubblewrap`."
)
NO_NAMESPACES = (
    "bubblewrap needs user namespaces. On Ubuntu 24.04 and later, allow them until the next "
    "restart with `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. Most containers "
    "forbid them, so grade outside the container."
)
LAST_RESORT = (
    "Nobody was graded. In a container or virtual machine that holds nothing you value, "
    "--unconfined grades without confinement."
)


def require_confinement() -> None:
    """Try it, since a bubblewrap that is installed may still be forbidden to work."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        command = [*confining(folder, folder), sys.executable, "-c", "import micrograd_lesson"]
        settings = provisions.environment(folder, folder)
        trial = subprocess.run(command, cwd=folder, env=settings, capture_output=True)
    if trial.returncode:
        said = trial.stderr.decode(errors="replace").strip()
        cure = f"{NO_NAMESPACES}\n" if said.startswith("bwrap:") and "execvp" not in said else ""
        raise OSError(f"Python cannot be started confined here: {said}\n{cure}{LAST_RESORT}")


def confining(folder: Path, temporary: Path) -> list[str]:
    """The start of a command that can write only in `folder`, which holds `temporary`."""
    if sys.platform == "linux":
        return _bubblewrap(folder, temporary)
    if sys.platform == "darwin":
        return _sandbox_exec(folder)
    raise OSError(f"{NO_MEANS}\n{LAST_RESORT}")


def _bubblewrap(folder: Path, temporary: Path) -> list[str]:
    program = shutil.which("bwrap")
    if program is None:
        raise OSError(f"{NO_BUBBLEWRAP}\n{LAST_RESORT}")
    # An interrupt goes to the whole process group, and bubblewrap would die of it.
    command: list[str | Path] = ["/bin/sh", "-c", 'trap "" INT; exec "$@"', "sh", program]
    command += ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    command += ["--proc", "/proc", "--dev", "/dev"]
    command += ["--bind", temporary, "/tmp", "--bind", temporary, "/dev/shm"]
    wanted = [*map(Path, LINUX_FILES.split()), *provisions.readable()]
    names = {name for path in wanted if os.path.exists(path) for name in _names_of(path)}
    for name in sorted(name for name in names if names.isdisjoint(name.parents)):
        command += ["--symlink" if name.is_symlink() else "--ro-bind", name.resolve(), name]
    command += ["--bind", folder, folder]
    command += ["--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/", "--"]
    return list(map(str, command))


def _names_of(path: Path) -> list[Path]:
    """The path, and each link on the way to the real one."""
    if not path.is_symlink():
        return [path, path.resolve()]
    return [path, path.resolve(), *_names_of(Path(os.path.normpath(path.parent / path.readlink())))]


def _sandbox_exec(folder: Path) -> list[str]:
    wanted = [*map(Path, MACOS_FILES.split()), *provisions.readable()]
    paths = {f"READ_{n}": path.resolve() for n, path in enumerate(wanted)}
    rules = "".join(f'(allow file-read* (subpath (param "{name}")))\n' for name in paths)
    paths |= {"OWN": folder, "ABOVE_PACKAGE": PACKAGE.parent.resolve()}  # which `import` lists
    settings = [word for name, path in paths.items() for word in ("-D", f"{name}={path}")]
    return ["/usr/bin/sandbox-exec", "-p", MACOS_RULES + rules, *settings]
