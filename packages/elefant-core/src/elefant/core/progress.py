"""The progress bar behind every ``verbose`` argument."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(
    verbose: object, description: str, total: int | None = None
) -> Iterator[Callable[..., None]]:
    """Give ``advance(steps=1, **figures)``, which moves a bar on stderr if ``verbose``."""
    if not verbose:
        yield lambda steps=1, **figures: None
        return
    from tqdm import tqdm

    with tqdm(desc=description, total=total, leave=False) as bar:

        def advance(steps: int = 1, **figures: object) -> None:
            if figures:
                bar.set_postfix(figures, refresh=False)
            bar.update(steps)

        yield advance
