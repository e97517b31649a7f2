"""Scoring a candidate by the signs for and against it."""


def points_for(*signs: tuple[float, object]) -> float:
    """Each sign is a weight and a condition. The score is the sum of the weights whose conditions hold."""
    return sum(weight for weight, holds in signs if holds)
