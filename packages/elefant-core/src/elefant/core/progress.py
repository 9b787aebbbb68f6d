"""The progress bar behind every ``verbose`` argument."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


def silent(steps: int = 1, **figures: object) -> None:
    """Report progress to nobody."""


@contextmanager
def progress(
    verbose: object, description: str, total: int | None = None
) -> Iterator[Callable[..., None]]:
    """Give ``advance(steps=1, **figures)``, which moves a bar on stderr if ``verbose``."""
    if not verbose:
        yield silent
        return
    from tqdm import tqdm

    with tqdm(desc=description, total=total, leave=False) as bar:

        def advance(steps: int = 1, **figures: object) -> None:
            if figures:
                bar.set_postfix(figures, refresh=False)
            bar.update(steps)

        yield advance
