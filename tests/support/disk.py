"""A small disk of one's own, which can really be filled or made read-only. It needs a mount namespace."""

import shutil
import subprocess
from contextlib import suppress

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def can_have_own_mounts():
    trial = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "trial", "/mnt"]
    return bool(shutil.which("unshare")) and subprocess.run(trial, capture_output=True).returncode == 0


class SmallDisk:
    """Use it only in a process that was started under OWN_MOUNTS."""

    def __init__(self, folder, megabytes):
        self._folder, self._ballast, self.read_only = folder, folder / "ballast", False
        folder.mkdir(exist_ok=True)
        _mount("-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "state", folder)

    def fill(self):
        with suppress(OSError), self._ballast.open("ab", buffering=0) as ballast:
            while ballast.write(bytes(2**20)):
                pass

    def freeze(self):
        if not self.read_only:
            _mount("--bind", "-o", "ro", self._folder, self._folder)
            self.read_only = True

    def mend(self):
        if self.read_only:
            self.unmount()
            self.read_only = False
        self._ballast.unlink(missing_ok=True)

    def unmount(self):
        subprocess.run(["umount", "--lazy", self._folder], check=True)


def _mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)
