"""Builds the bubblewrap command that creates the sandbox on Linux."""

import os
import shlex
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agentdesk.harness.errors import UserError

from .config import Layout
from .view import View, real, within

EXECUTOR = "/run/agentdesk/executor"
STAND_IN_ID = 1000  # replaces uid 0 inside: PostgreSQL refuses root, and tar and npm try to use its privileges
INSTALL = {
    "apt-get": "sudo apt-get install -y bubblewrap",
    "dnf": "sudo dnf install -y bubblewrap",
    "pacman": "sudo pacman -S bubblewrap",
    "zypper": "sudo zypper install bubblewrap",
    "apk": "sudo apk add bubblewrap",
}
SETTINGS = Path("/proc/sys")
APPARMOR = "kernel.apparmor_restrict_unprivileged_userns"  # on by default since Ubuntu 24.04
APPARMOR_FILE = "/etc/apparmor.d/agentdesk-bwrap"
# Other kernel settings that stop an ordinary user from making namespaces: the value that does, and one that does not.
SWITCHES = {
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}


def command(layout: Layout, view: View, scratch: Path, executor: Path) -> list[str]:
    """Returns the arguments that precede the executor's command. The folder `executor` is mounted at EXECUTOR."""
    uid, gid = (os.getuid(), os.getgid()) if os.getuid() else (STAND_IN_ID, STAND_IN_ID)
    argv = [_program(), "--unshare-all", "--unshare-user", "--uid", str(uid), "--gid", str(gid), "--cap-drop", "ALL"]
    argv += ["--as-pid-1", "--die-with-parent", "--new-session", "--hostname", "sandbox"]
    # /dev is held in memory that belongs to no process, so what is written there goes to disk, where it is counted.
    (shared := scratch.resolve() / "shm").mkdir(mode=0o700, exist_ok=True)
    argv += ["--proc", "/proc", "--dev", "/dev", "--bind", str(shared), "/dev/shm", "--remount-ro", "/dev"]
    if os.getuid() == 0:  # kernel settings ask only for the real uid, not for a capability
        argv += ["--remount-ro", "/proc"]
    argv += _places(layout)
    argv += _host_files(layout, view)
    for name, text in _identity_files(uid, gid, layout.home.inside).items():
        source, target = scratch.resolve() / name, real(f"/etc/{name}")
        if not source.exists() or source.read_text() != text:
            source.write_text(text)
        if target.exists():
            argv += ["--ro-bind", str(source), str(target)]
    return [*argv, "--ro-bind", str(executor), EXECUTOR, "--symlink", "/tmp", "/var/tmp", "--remount-ro", "/", "--"]


def advice() -> str:
    """Says what to try when bubblewrap is installed but fails to start."""
    for name, (blocking, working) in SWITCHES.items():
        if _setting(name) == blocking:
            return f"Allow user namespaces with: sudo sysctl -w {name}={working}"
    if _setting(APPARMOR) == "1":
        profile = f'abi <abi/4.0>, profile agentdesk-bwrap "{real(_program())}" flags=(unconfined) {{ userns, }}'
        return (
            "AppArmor denies it user namespaces. Allow them for bubblewrap alone with: "
            f"echo {shlex.quote(profile)} | sudo tee {APPARMOR_FILE} && sudo apparmor_parser -r {APPARMOR_FILE}"
        )
    return (
        "It needs user namespaces; start a container with: "
        "--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
    )


def _program() -> str:
    if found := shutil.which("bwrap") or shutil.which("bwrap", path=os.defpath):
        return found
    install = next((line for tool, line in INSTALL.items() if shutil.which(tool)), INSTALL["apt-get"])
    raise UserError(f"The sandbox needs bubblewrap, which is not installed. Run: {install}")


def _setting(name: str) -> str:
    with suppress(OSError):
        return SETTINGS.joinpath(*name.split(".")).read_text().strip()
    return ""


def _places(layout: Layout) -> Iterator[str]:
    for place in layout.places:
        yield from ("--bind" if place.writable else "--ro-bind", str(place.outside), place.inside)
    git = layout.workspace.outside / ".git"
    if git.is_symlink():
        raise UserError(f"{git} is a symlink, which the sandbox cannot protect. Start a new run.")
    if git.exists():  # a mount point cannot be renamed or removed either
        yield from ("--ro-bind", str(git), f"{layout.workspace.inside}/.git")


def _host_files(layout: Layout, view: View) -> Iterator[str]:
    taken = {Path(place.inside) for place in layout.places} | {Path("/var/tmp")}

    def fits(path: Path) -> bool:
        if path in taken or within(path, [Path(layout.workspace.inside), Path("/var/tmp")]):
            return False
        _remove_symlinks(layout, path)
        return True

    layers = [(path, shown) for path, shown in view.layers() if os.path.lexists(path) and fits(path)]
    masked = {*_private_files(Path("/etc")), *_sockets()} - view.sockets
    secrets = [path for path in masked if view.sees(path) and fits(path)]
    blanked = []
    for path, shown in sorted([*layers, *((path, False) for path in secrets)]):
        if shown:
            yield from ("--ro-bind", str(path), str(path))
        elif path.is_dir():
            blanked.append(path)
            yield from ("--tmpfs", str(path))
        else:
            yield from ("--ro-bind", os.devnull, str(path))
    for link, target in view.links.items():
        if not view.sees(link) and fits(link):
            yield from ("--symlink", target, str(link))
    for path in dict.fromkeys(blanked):
        yield from ("--remount-ro", str(path))


def _remove_symlinks(layout: Layout, path: Path) -> None:
    """Removes symlinks from the path of a mount point in a writable folder, since bubblewrap would follow them."""
    for place in layout.places:
        if place.writable and within(path, [Path(place.inside)]):
            step = place.outside
            for part in path.relative_to(place.inside).parts:
                if (step := step / part).is_symlink():
                    step.unlink()


def _private_files(folder: Path | str) -> Iterator[Path]:
    """Finds the files that are not world-readable. If root starts the sandbox, commands could read them."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                continue
            if not entry.stat().st_mode & stat.S_IROTH:
                yield Path(entry)
            elif entry.is_dir() and os.access(entry, os.X_OK):
                yield from _private_files(entry.path)


def _sockets() -> set[Path]:
    """Finds the host's unix sockets. They must be hidden, since a read-only mount still allows connections."""
    rows = (line.split(None, 7) for line in Path("/proc/net/unix").read_bytes().splitlines())
    names = {os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7].startswith(b"/")}
    return {real(name) for name in names if os.access(name, os.F_OK) and Path(name).is_socket()}


def _identity_files(uid: int, gid: int, home: str) -> dict[str, str]:
    return {
        "passwd": f"root:x:0:0::/root:/bin/sh\nagent:x:{uid}:{gid}:Agent:{home}:/bin/bash\nnobody:x:65534:65534::/:\n",
        "group": f"root:x:0:\nagent:x:{gid}:\nnogroup:x:65534:\n",
        "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    }
