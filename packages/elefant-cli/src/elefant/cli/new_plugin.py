"""``elefant new-plugin``."""

import argparse
import keyword
import re
import shutil
import sys
from pathlib import Path
from string import Template

from elefant.core import registry

TEMPLATE = Path(__file__).parent / "template"
HOOK = '\n[tool.hatch.build.targets.wheel.hooks.custom]\npath = "_build/hook.py"\npackage = "{}"'


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="of the new folder, distribution and kernel")
    parser.add_argument("--c", action="store_true", help="write the kernel's loop in C")


def run(arguments: argparse.Namespace) -> None:
    folder = Path(arguments.name)
    fields = _fields(folder.name, arguments.c)
    if folder.exists():
        raise FileExistsError(f"{folder} exists already; choose another name")
    for layer in ["plain", "native"] if arguments.c else ["plain"]:
        for source in (TEMPLATE / layer).rglob("*.in"):
            relative = source.relative_to(TEMPLATE / layer).with_suffix("")
            target = folder / str(relative).replace("MODULE", fields["module"])
            target.parent.mkdir(parents=True, exist_ok=True)
            text = Template(source.read_text(encoding="utf-8")).substitute(fields)
            target.write_text(text.rstrip() + "\n", encoding="utf-8")
    if arguments.c:
        # With its own copy of the hook, the plugin builds without asking an index for ours.
        shutil.copytree(TEMPLATE / "_build" / "include", folder / "_build" / "include")
        shutil.copy(TEMPLATE / "_build" / "hook.py", folder / "_build")
    print(f"made {folder}, with the kernel {fields['kernel']!r}; install it with:")
    print(f"  pip install {folder.resolve()}")


def _fields(name: str, native: bool) -> dict[str, str]:
    module = name.lower().replace("-", "_")
    if not re.fullmatch(r"[a-z]([a-z0-9_]*[a-z0-9])?", module) or keyword.iskeyword(module):
        raise ValueError(
            f"{name!r} must be letters, digits and hyphens, from a letter, and no keyword"
        )
    kernel = module.removeprefix("elefant_").replace("_", "-")
    if kernel in registry.names("kernel") or module in {"elefant", *sys.stdlib_module_names}:
        raise ValueError(f"the name {kernel!r} is taken by a kernel or a module; choose another")
    words = "".join(word.capitalize() for word in kernel.split("-")).removesuffix("Kernel")
    return {
        "name": name,
        "module": module,
        "kernel": kernel,
        "cls": f"{words if words[:1].isalpha() else 'My' + words}Kernel",
        "build_requires": ', "cffi>=1.17"' if native else "",
        "build_hook": HOOK.format(module) if native else "",
    }
