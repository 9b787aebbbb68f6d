"""What inference raises and warns of."""


class ImpossibleEvidenceError(ValueError):
    """Every assignment that agrees with the evidence has the semiring's zero."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or "the evidence is impossible: the potentials give probability zero to every "
            "assignment that agrees with it"
        )


class ConvergenceWarning(UserWarning):
    """An iteration reached its limit before its tolerance."""
