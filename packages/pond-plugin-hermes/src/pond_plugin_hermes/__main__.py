"""`python -m pond_plugin_hermes NAME...` copies plugins into Hermes's home, for when its environment is not yours."""

import argparse
import os
import re
import shutil
from pathlib import Path

import pond_common
import pond_reflex

_HERE, _REFLEX = Path(__file__).parent, Path(pond_reflex.__file__).parent
_COMMON = Path(pond_common.__file__).parent
_FOLDERS = {
    "baton": _HERE / "baton",
    "pond": _HERE / "pond",
    "pond-reflex": _REFLEX,
    "gbrain-retrieval-reflex": _REFLEX,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m pond_plugin_hermes", description="Copy plugins into Hermes.")
    parser.add_argument("names", nargs="+", choices=_FOLDERS)
    parser.add_argument("--hermes-home", type=Path, default=os.environ.get("HERMES_HOME") or Path.home() / ".hermes")
    options = parser.parse_args()
    for name in options.names:
        target = options.hermes_home / "plugins" / name
        if target.is_symlink():  # copying through the link would write into Pond's own files
            target.unlink()
        for source, copy in ((_FOLDERS[name], target), (_COMMON, target / _COMMON.name)):
            shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
        manifest = target / "plugin.yaml"
        manifest.write_text(re.sub(r"\Aname: .*", f"name: {name}", manifest.read_text()))
        print(f"Copied {target}. Turn it on with: hermes plugins enable {name}")


if __name__ == "__main__":
    main()
