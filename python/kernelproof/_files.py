"""Running a user's file inside a worker, and finding the kernels that it marks."""

import functools
import itertools
import re
import sys
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType

from ._declaration import Function, declarations_of, listeners


@functools.cache
def run_file(path: str) -> ModuleType:
    """Imports a file, with its neighbours in reach, under a name other than `__main__`."""
    file = Path(path).resolve()
    sys.path.insert(0, str(file.parent))
    name, root = file.stem.replace(".", "_"), file.parent
    # Relative imports need the packages around it.
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        name, root = f"{root.name}.{name}", root.parent
    if package := name.rpartition(".")[0]:
        sys.path.insert(1, str(root))
        import_module(package)
        name = name.removesuffix(".__init__")
    if known := sys.modules.get(name):
        if getattr(known, "__file__", None) == str(file):
            return known
        name += "_kernels"
    loader = SourceFileLoader(name, str(file))
    spec = spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    # Cached bytecode goes by whole seconds, and would hide an edit made just after a run.
    exec(loader.source_to_code(file.read_bytes(), str(file)), vars(module))  # noqa: S102
    return module


def name_of(function: Function, *scopes: dict[str, object]) -> str:
    """The name under which `scopes` know a function, or else its own, fit to be a backend's option."""
    own = getattr(function, "__name__", "kernel").replace("<lambda>", "kernel")
    names = [name for scope in scopes for name, value in list(scope.items()) if value is function]
    names = [name for name in names if name.isidentifier() and name != "_"]
    return re.sub(r"\W", "", own if own in names or not names else names[0])


def kernels_in(path: str) -> dict[str, Function]:
    """Every function that is marked while the file runs, even if a later one takes its name."""
    marked: list[Function] = []
    listeners.append(marked.append)
    try:
        scope = vars(run_file(path))
    finally:
        listeners.pop()
    # Of stacked marks, the outermost carries them all.
    inner = {id(getattr(function, "__wrapped__", None)) for function in marked}
    kernels: dict[str, Function] = {}
    for function in (one for one in marked if id(one) not in inner):
        name = name_of(function, scope)
        numbered = (f"{name}_{number}" for number in itertools.count(2))
        unique = next(one for one in itertools.chain([name], numbered) if one not in kernels)
        # A decorator above ours is a part of the kernel.
        outer = scope.get(name)
        kernels[unique] = outer if callable(outer) and declarations_of(outer) is declarations_of(function) else function
    return kernels
