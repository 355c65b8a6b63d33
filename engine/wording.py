"""Counts and lists in messages."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(examples: Sequence[str], shown: int = 3) -> str:
    """The first few of a list that may be long."""
    more = f"; and {len(examples) - shown:,} more" if len(examples) > shown else ""
    return "; ".join(examples[:shown]) + more
