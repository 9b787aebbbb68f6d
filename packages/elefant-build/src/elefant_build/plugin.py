"""Offers the build hook to hatch under the name ``elefant``."""

from hatchling.plugin import hookimpl

from elefant_build.hook import NativeBuildHook


@hookimpl
def hatch_register_build_hook() -> type[NativeBuildHook]:
    return NativeBuildHook
