"""What every section of study.toml has in common."""

from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from mvpa_pairs.errors import did_you_mean

Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
"""One name, or a list of them."""


def _distinct_but_for_case(table: dict[str, Any]) -> dict[str, Any]:
    if "" in table or len({name.casefold() for name in table}) < len(table):
        raise ValueError("Each needs a name of its own, which differs from the others in more than case.")
    return table


Value = TypeVar("Value")
FileNames = Annotated[dict[str, Value], AfterValidator(_distinct_but_for_case)]
"""A table whose keys go into the names of files, which some systems do not tell apart by case."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @classmethod
    def completed(cls, given: Self | None, config: Any) -> Self | None:
        """An analysis's section as it is used, with the defaults that follow from the rest of the config."""
        return given

    @property
    def needs_residuals(self) -> bool:
        """Whether these settings ask for the residuals of the GLM."""
        return False

    @property
    def searched_rois(self) -> dict[str, list[str]]:
        """The ROIs that these settings name for a searchlight, under their key."""
        return {}

    @property
    def named_rois(self) -> dict[str, list[str]]:
        """All the ROIs that these settings name, under their key."""
        return self.searched_rois

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        known = list(cls.model_fields)
        unknown = [key for key in values if key not in known] if isinstance(values, dict) else []
        if unknown:
            hints = (did_you_mean(key, known) or f" The keys here are {', '.join(known)}." for key in unknown)
            raise ValueError(" ".join(f"Unknown key {key!r}.{hint}" for key, hint in zip(unknown, hints, strict=True)))
        return values
