"""The `[balance]` settings."""

from typing import Literal

from pydantic import ConfigDict, PositiveInt

from clipmill.engine.section import Section


class BalanceSettings(Section):
    section = "balance"

    model_config = ConfigDict(coerce_numbers_to_str=True)

    classes: Literal["all", "paper"] | list[str] = "all"
    """The classes to learn: "all", "paper" (its ten MSR-VTT categories) or a list of labels."""
    min_clips: PositiveInt = 1
    """A class with fewer usable training clips is dropped."""
    method: Literal["none", "weights", "undersample", "oversample"] = "none"
    """How training evens the classes out: "none", "weights", "undersample" or "oversample"."""
