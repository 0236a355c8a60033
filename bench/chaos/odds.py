"""Which calls to fault."""

from random import Random

SPARE = 5  # faults beyond the share


class Odds:
    def __init__(self, dice: Random) -> None:
        self.share = 0.0
        self._dice = dice
        self._behind = 0.0

    def strike(self) -> bool:
        """Likelier while faults are owed, so that a lucky run does not fall short of its share."""
        self._behind += self.share
        struck = self._dice.random() < self.share * (2 if self._behind > -SPARE else 0.9)
        self._behind -= struck
        return struck
