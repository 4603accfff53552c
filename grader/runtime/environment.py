"""Name and compare the versions of Python and of the libraries that a student's code runs under."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, packages_distributions, requires, version

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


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


def with_dependencies(modules: Iterable[str]) -> list[str]:
    """The top-level packages of these modules, and of every distribution that theirs require, directly or not."""
    if not (packages := {name.partition(".")[0] for name in modules} - sys.stdlib_module_names):
        return []
    providers = {name: set(map(canonicalize_name, found)) for name, found in packages_distributions().items()}
    needed = [distribution for name in packages for distribution in providers.get(name, ())]
    for distribution in needed:
        with suppress(PackageNotFoundError):
            for required in map(Requirement, requires(distribution) or ()):
                applies = not required.marker or required.marker.evaluate({"extra": ""})
                if applies and canonicalize_name(required.name) not in needed:
                    needed.append(canonicalize_name(required.name))
    own = {name for name, found in providers.items() if name.isidentifier() and not found.isdisjoint(needed)}
    return sorted(packages | (own - {"__pycache__"}))
