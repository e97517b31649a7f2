"""What the demo's assistant says."""

import random
import re
from decimal import Decimal

_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)?")
_SMALL_TALK = (
    "Good to hear from you. Give me two numbers and I will add them up.",
    "I am doing well, thank you. What are you working on today?",
    "Happy to chat. Sums are my strong point, if you have one to hand.",
)


def reply_to(message: str) -> str:
    match _NUMBER.findall(message):
        case [first, second]:
            return f"Adding {first} and {second} gives {Decimal(first) + Decimal(second)}. Anything else to work out?"
        case _:
            return random.choice(_SMALL_TALK)
