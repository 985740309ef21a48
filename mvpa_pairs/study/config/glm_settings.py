"""[glm] and [localizer]: how time series become betas and t-maps."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from mvpa_pairs.study.config.section import Names, Section

SmoothingMm = Annotated[float, Field(ge=0, le=30)]


class GlmSection(Section):
    noise_model: Literal["ar1", "ols"] = "ar1"
    response: Literal["fitted", "canonical"] | None = None
    """By default it is fitted where the runs' orders are related."""
    high_pass_s: float = 128
    smoothing_fwhm_mm: SmoothingMm = 0
    confounds: Literal["motion", "none"] | list[str] = "motion"
    censor: Names = Field(default_factory=lambda: ["non_steady_state*", "motion_outlier*"])
    censor_spoilt: bool = True

    @field_validator("high_pass_s")
    @classmethod
    def _refuse_a_frequency(cls, period: float) -> float:
        if period < 10:
            raise ValueError("This is a period in seconds, such as 128, not a frequency. It must be at least 10.")
        return period

    @field_validator("confounds", mode="before")
    @classmethod
    def _explain_the_choices(cls, value: Any) -> Any:
        is_list_of_names = isinstance(value, list) and all(isinstance(name, str) for name in value)
        if not is_list_of_names and value not in ("motion", "none"):
            raise ValueError('Write "motion", "none", or a list of columns such as ["trans_x", "csf"].')
        return value


class LocalizerSection(Section):
    task: str
    condition_column: Names = Field(default_factory=list)
    """Where the localizer's events name their conditions in other columns than the analysed tasks'."""
    p: float = Field(default=0.0001, gt=0, le=1)
    smoothing_fwhm_mm: SmoothingMm = 4

    @field_validator("task")
    @classmethod
    def _without_prefix(cls, task: str) -> str:
        return task.removeprefix("task-")
