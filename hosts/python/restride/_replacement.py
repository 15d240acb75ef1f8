"""Has `import onnxruntime` give Restride, with the version whose API that serves, also as a distribution."""

import importlib
import importlib.abc
import importlib.machinery
import importlib.metadata
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType

from restride.errors import Fail

NAME = "onnxruntime"
SERVED_VERSION = "1.32.0"
SERVED_PACKAGES = ("", ".capi", ".transformers")
SERVED_MODULES = (".backend", ".capi.onnxruntime_pybind11_state", ".transformers.io_binding_helper")


class _Distribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        return f"Metadata-Version: 2.1\nName: {NAME}\nVersion: {SERVED_VERSION}\n" if filename == "METADATA" else None

    def locate_file(self, path: object) -> Path:
        return Path(__file__).parent.parent / str(path)


class _Finder(importlib.metadata.DistributionFinder, importlib.abc.Loader):
    """Any other submodule, such as the quantiser, is an installed onnxruntime's, and runs its models in Restride."""

    def __init__(self) -> None:
        installed = importlib.machinery.PathFinder.find_spec(NAME)
        self.folders = list(installed.submodule_search_locations or ()) if installed else []

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        suffix = fullname.removeprefix(NAME)
        if suffix == fullname or suffix not in SERVED_PACKAGES + SERVED_MODULES:
            return None
        if suffix == ".transformers" and self.folders:
            return None  # the installed tools need their own package's start
        spec = importlib.machinery.ModuleSpec(fullname, self)
        if suffix in SERVED_PACKAGES:
            spec.submodule_search_locations = [str(Path(folder, *suffix.split("."))) for folder in self.folders]
        return spec

    def exec_module(self, module: ModuleType) -> None:
        ours = importlib.import_module("restride" + module.__name__.removeprefix(NAME))
        vars(module).update({name: value for name, value in vars(ours).items() if _is_shared(name, value)})
        if module.__name__ == NAME:
            vars(module).update(__version__=SERVED_VERSION, get_version_string=lambda: SERVED_VERSION)
            vars(module)["__file__"] = ours.__file__
            importlib.import_module(f"{NAME}.capi.onnxruntime_pybind11_state")

    def find_distributions(
        self, context: importlib.metadata.DistributionFinder.Context | None = None
    ) -> Iterable[importlib.metadata.Distribution]:
        return [_Distribution()] if context and context.name and context.name.lower() == NAME else []


def _is_shared(name: str, value: object) -> bool:
    return not name.startswith("_") and not isinstance(value, ModuleType)


def install_finder() -> None:
    if any(isinstance(finder, _Finder) for finder in sys.meta_path):
        return
    if getattr(sys.modules.get(NAME), "__name__", None) == NAME:
        raise Fail("onnxruntime is imported already; call replace_onnxruntime() before the libraries that use it")
    for name in [name for name in sys.modules if name.partition(".")[0] == NAME]:
        del sys.modules[name]
    sys.meta_path.insert(0, _Finder())
