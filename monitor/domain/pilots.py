"""The pilots' names, in the order in which they are tried."""

from typing import Literal

PilotName = Literal["replay", "repair", "builtin", "model"]
PilotChoice = Literal["auto", PilotName]
