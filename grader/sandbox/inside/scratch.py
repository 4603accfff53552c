"""Remove a scratch folder, whatever was left in it."""

import os
import shutil
import subprocess
from pathlib import Path


def remove_tree(path: Path) -> None:
    try:
        shutil.rmtree(path)
    except FileNotFoundError:
        pass
    except (OSError, RecursionError):  # Folders without permissions, or nested thousands deep.
        if os.geteuid():  # Root has no need, and its chroot holds hard links to the real libraries.
            subprocess.run(["chmod", "-R", "u+rwx", "--", path], capture_output=True, check=False)
        subprocess.run(["rm", "-rf", "--", path], capture_output=True, check=False)
