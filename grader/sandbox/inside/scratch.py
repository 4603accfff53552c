"""Remove a scratch folder, whatever was left in it."""

import shutil
import subprocess
from pathlib import Path


def remove_tree(path: Path) -> None:
    try:
        shutil.rmtree(path)
    except FileNotFoundError:
        pass
    except (OSError, RecursionError):  # Folders without permissions, or nested thousands deep.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, "--", path], capture_output=True, check=False)
