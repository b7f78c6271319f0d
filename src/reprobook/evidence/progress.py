"""A progress bar that leaves no widget state in a notebook, and that the runner can read."""

import html
from collections.abc import Callable

__all__: list[str] = []


def progress_bar(label: str, total: int) -> Callable[[int], None]:
    """Return a function to call with the number of finished runs. Silent outside a notebook."""
    from IPython import get_ipython
    from IPython.display import DisplayHandle

    handle, shown = DisplayHandle(), False

    def show(done: int) -> None:
        nonlocal shown
        if get_ipython() is None:
            return
        text = f"{label}: {done} of {total} runs"
        bar = f'<progress value="{done}" max="{total}" aria-label="Runs done"></progress>'
        bundle = {"text/plain": text, "text/html": f"<p>{bar} {html.escape(text)}</p>"}
        send = handle.update if shown else handle.display
        send(bundle, raw=True, metadata={"reprobook": {"role": "progress"}})
        shown = True

    return show
