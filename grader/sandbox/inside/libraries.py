"""Import the scientific stack once, and list the files that a submission may read in order to use it."""

import importlib
import importlib.util
import site
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path

from grader.runtime.environment import with_dependencies
from grader.runtime.pytorch.library import loaded_torch

from .torch_setup import prepare_torch

TIME_ZONES = Path("/usr/share/zoneinfo")
_ALWAYS = [
    *("numpy", "pandas", "joblib", "cloudpickle", "tqdm", "tqdm.auto", "dateutil.parser"),
    *(f"scipy.{name}" for name in ("linalg", "optimize", "sparse", "sparse.linalg", "stats")),
    *(f"sklearn.{name}" for name in ("base", "linear_model", "metrics", "model_selection", "pipeline")),
    *(f"sklearn.{name}" for name in ("decomposition", "ensemble", "neighbors", "preprocessing")),
]


# Where the packages lie that the assignment's libraries depend on, and may import only when they are used.
_dependencies: dict[str, ModuleSpec] = {}


class _DependencyFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return _dependencies.get(name)


def preload(extra: list[str]) -> None:
    warnings.simplefilter("ignore")
    for name in (*_ALWAYS, *extra):
        importlib.import_module(name)
    for name in with_dependencies(extra):
        if name not in sys.modules and name != "grader" and (spec := importlib.util.find_spec(name)):
            _dependencies[name] = spec
    sys.meta_path.append(_DependencyFinder)
    _warm_up()
    if loaded_torch():
        prepare_torch()
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.plot([0, 1])
        pyplot.close("all")


def _warm_up() -> None:
    """Libraries import and cache more on first use. Done here, no submission pays for it."""
    import numpy as np
    import pandas as pd
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GridSearchCV

    from grader.runtime import recording
    from grader.runtime.loader import slicer

    X, y = np.arange(24).reshape(12, 2) % 5, np.arange(12.0)
    GridSearchCV(Ridge(), {"alpha": [1.0]}, cv=2).fit(X, y).predict(X)
    table = pd.DataFrame({"id": X[:, 0], "y": y})
    table["id"].map(table.groupby("id")["y"].mean()).fillna(0.0)
    table.merge(table, on="id")
    np.unique(X)
    slicer.Slicer(Path(recording.__file__)).needed(["RecordingRegressor"])


def standard_library() -> list[Path]:
    """The folders that stay on `sys.path`. Other packages are found only if imported already, or as dependencies."""
    roots = {Path(sysconfig.get_path("stdlib")), Path(sysconfig.get_config_var("DESTSHARED") or "/nowhere")}
    roots.update(Path(entry) for entry in sys.path if entry.endswith("lib-dynload"))
    return sorted(root for root in roots if root.is_dir())


def packages() -> list[Path]:
    """The third-party packages on offer. The grader is not among them: a wheel of it holds solutions."""
    found: set[Path] = set()
    for name, module in list(sys.modules.items()):
        if "." in name or name in sys.stdlib_module_names or name in ("grader", "__main__"):
            continue
        for folder in map(Path, vars(module).get("__path__", ())):
            found.update(path for path in (folder, *folder.parent.glob(f"{name}*.libs")) if path.is_dir())
    for name, spec in _dependencies.items():
        for path in map(Path, spec.submodule_search_locations or filter(None, [spec.origin])):
            found.update(one for one in (path, *path.parent.glob(f"{name}*.libs")) if one.exists())
    return sorted(found | set(_bundled_libraries(found)))


def _bundled_libraries(package_folders: set[Path]) -> Iterator[Path]:
    parents = {folder.parent for folder in package_folders}
    yield from (folder for folder in _mapped_folders() if folder.parent in parents and folder.suffix == ".libs")


def system_libraries() -> list[Path]:
    """Where the shared objects lie that an extension module imported later may need."""
    installed = [Path(folder).resolve() for folder in _package_indexes()]
    folders = {folder for folder in _mapped_folders() if not any(map(folder.is_relative_to, installed))}
    return sorted(folders | {path for path in (Path("/etc/ld.so.cache"), TIME_ZONES) if path.exists()})


def _mapped_folders() -> set[Path]:
    paths = (Path(line.split(maxsplit=5)[-1]) for line in Path("/proc/self/maps").read_text().splitlines())
    return {path.parent for path in paths if ".so" in path.suffixes and path.exists()}


def _package_indexes() -> list[str]:
    return [*site.getsitepackages([sys.prefix, sys.base_prefix]), site.getusersitepackages()]


def without_installed_packages(roots: Iterable[Path]) -> Iterator[Path]:
    """Cover `roots` but for any site-packages below them, which may hold anything."""
    hidden = [Path(folder).resolve() for folder in _package_indexes()]
    for root in roots:
        real = root.resolve()
        if real in hidden or not real.exists() or root.name in ("site-packages", "dist-packages"):
            continue
        if any(folder.is_relative_to(real) for folder in hidden):
            yield from without_installed_packages(root.iterdir())
        else:
            yield root
