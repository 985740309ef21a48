"""What figures and the page call the models."""

from mvpa_pairs.facespace.models import MODELS, Traditional
from mvpa_pairs.report.figures.style import as_label


def model_label(model: str, printed_eq7: bool) -> str:
    """The traditional model always says which Eq. 7 it had, so that a figure does when it is copied."""
    if model == Traditional.name:
        return f"Traditional (Eq. 7 {'as printed' if printed_eq7 else 'repaired'})"
    return model.capitalize() if model in MODELS else as_label(model)
