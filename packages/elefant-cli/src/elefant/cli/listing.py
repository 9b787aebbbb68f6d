"""``elefant list``."""

import argparse
import json

from elefant.core import registry


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", metavar="KIND", help="such as model, kernel or solver")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> None:
    kinds = [arguments.kind] if arguments.kind else registry.kinds()
    names = {kind: registry.names(kind) for kind in kinds}
    if arguments.json:
        print(json.dumps(names))
    elif arguments.kind:
        print(*names[arguments.kind], sep="\n")
    else:
        for kind, known in names.items():
            print(f"{kind}: {', '.join(known) or '(none installed)'}")
