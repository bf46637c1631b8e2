"""Finding `pond_common` where Hermes lacks it. Each plugin holds a copy of this file; a test keeps them equal."""

import sys
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path

_NAME = "pond_common"


def load_common() -> None:
    """A copied plugin has it inside, and a linked one beside the link's target.

    It is loaded alone, since the folder around it may hold libraries that are not for Hermes.
    """
    if _NAME in sys.modules or find_spec(_NAME):
        return
    here = Path(__file__).resolve().parent
    beside = next(folder for folder in here.parents if not (folder / "__init__.py").exists())
    checkout = [beside.parents[1] / "pond-common" / "src"] if beside.name == "src" else []
    for file in (folder / _NAME / "__init__.py" for folder in (here, beside, *checkout)):
        if file.exists() and (spec := spec_from_file_location(_NAME, file)) and spec.loader:
            sys.modules[_NAME] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[_NAME])
            return
    raise ImportError(f"{here} lacks {_NAME}: copy the plugin with `python -m pond_plugin_hermes`")
