"""Name and compare the versions of Python and of the libraries that a student's code runs under."""

import sys
from collections.abc import Iterable, Mapping
from importlib.metadata import PackageNotFoundError, version


def installed(names: Iterable[str]) -> dict[str, str]:
    """The version here of each distribution, and of "python". Python's patch releases run the same code."""
    found = {}
    for name in names:
        try:
            # A local part, as in 2.1+cpu, names a build of the same version.
            found[name] = "{}.{}".format(*sys.version_info) if name == "python" else version(name).partition("+")[0]
        except PackageNotFoundError:
            found[name] = "missing"
    return found


def differences(pinned: Mapping[str, str]) -> list[str]:
    """A phrase for each pinned version that is not the one installed here."""
    return [
        f"{name} {own} in place of {pinned[name]}" for name, own in installed(pinned).items() if own != pinned[name]
    ]
