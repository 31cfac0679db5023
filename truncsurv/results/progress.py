"""Progress bars, which appear only in a terminal or a notebook and only once work has gone on for a while."""

from typing import Any

SECONDS_BEFORE_BAR = 2.0


def bar_options(description: str, show: bool = True) -> dict[str, Any]:
    import sys

    # For tqdm, None means "only on a terminal"; a notebook is not one, but draws bars well.
    hidden = True if not show else False if "ipykernel" in sys.modules else None
    return {"desc": description, "delay": SECONDS_BEFORE_BAR, "disable": hidden, "leave": False}


def progress_bar(description: str, total: int | None = None, show: bool = True, items: Any = None) -> Any:
    from tqdm.auto import tqdm

    return tqdm(items, total=total, **bar_options(description, show))
