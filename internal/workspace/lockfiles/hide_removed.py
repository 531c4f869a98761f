"""Shadows the modules of removed packages, unless a package that stays needs them.

The arguments are the overlay's folder, the removed packages and the kept ones.
"""

from __future__ import annotations

import re
import sys
from importlib import metadata
from pathlib import Path


def normal(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement)[0]
    return re.sub(r"[-_.]+", "-", name).lower()


def modules(package: metadata.Distribution) -> set[str]:
    """Returns the top-level modules, without the namespaces that other packages share."""
    paths = (re.fullmatch(r"(\w+)(\.py|/__init__\.py)", file.as_posix()) for file in package.files or [])
    return {path[1] for path in paths if path}


def main(overlay: Path, removed: list[str], kept: list[str]) -> None:
    packages = list(metadata.distributions(path=[*reversed(sys.path), str(overlay)]))
    installed = {normal(package.metadata["Name"] or ""): package for package in packages}
    for name in kept:  # the list grows
        requirements = installed[name].requires if name in installed else []
        needs = {normal(r) for r in requirements or [] if "extra" not in r}
        kept.extend(needs - set(kept))
    in_use = {module for name in kept if name in installed for module in modules(installed[name])}
    overlay.mkdir(parents=True, exist_ok=True)
    for name in (set(removed) & set(installed)) - set(kept):
        # pytest would still load a plugin, and fail.
        if any(point.group == "pytest11" for point in installed[name].entry_points):
            continue
        for module in modules(installed[name]) - in_use:
            message = f"No module named '{module}': {name} is no longer a dependency"
            (overlay / f"{module}.py").write_text(f"raise ModuleNotFoundError({message!r}, name={module!r})\n")


main(Path(sys.argv[1]), sys.argv[2].split(), sys.argv[3].split())
