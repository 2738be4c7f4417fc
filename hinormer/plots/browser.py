"""Sliders that browse a run's attention, in Jupyter."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from hinormer.errors import HinormerError
from hinormer.plots.attention_maps import attention

if TYPE_CHECKING:
    from hinormer.explain.node import Explanation


def attention_browser(
    explain: Callable[..., "Explanation"], nodes: Mapping[str, str], settings: Mapping[str, Any]
) -> Any:
    """`nodes` holds the ids and names to slide through."""
    try:
        import ipywidgets as widgets
    except ImportError:
        raise HinormerError("The sliders need Jupyter's widgets. Install them with: pip install ipywidgets") from None

    shared = {"continuous_update": False, "layout": {"width": "32em"}}
    controls = {
        "node": widgets.SelectionSlider(options=[(name[:30], key) for key, name in nodes.items()], **shared),
        "layer": widgets.SelectionSlider(options=range(settings["layers"]), **shared),
        "head": widgets.SelectionSlider(options=["mean", *range(settings["heads"])], **shared),
        "beta": widgets.FloatSlider(settings["beta"], min=0, max=max(4, settings["beta"]), step=0.1, **shared),
    }
    for name, control in controls.items():
        control.description = name

    sentence, picture = widgets.Label(), widgets.Output()

    def draw(change: object = None) -> None:
        node, layer, head, beta = (control.value for control in controls.values())
        explanation = explain(node, beta=beta)
        figure = attention(explanation, layer, None if isinstance(head, str) else head)
        sentence.value = explanation.sentences()[0]
        # Set, not captured by `with picture` or `interactive_output`. The client sends captured output back to the
        # kernel, and in nbclient that send can swallow the wake-up for the cell's reply, which then waits for ever.
        picture.outputs = ({"output_type": "display_data", "data": figure._repr_mimebundle_(), "metadata": {}},)

    for control in controls.values():
        control.observe(draw, "value")
    draw()
    return widgets.VBox([*controls.values(), sentence, picture])
