"""What all charts share. matplotlib is imported when the first is drawn."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LONGEST_NAME = 24
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # for a text that holds a user's name


def new_figure(width: float, height: float, layout: str | None = "constrained") -> "Figure":
    """A figure of this size in inches, which needs no screen and which pyplot does not keep."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), dpi=100, layout=layout or "none")  # type: ignore[arg-type]
    FigureCanvasAgg(figure)
    return figure


def short(name: object, longest: int = LONGEST_NAME) -> str:
    """A name on one line, without its middle if it is too long."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
