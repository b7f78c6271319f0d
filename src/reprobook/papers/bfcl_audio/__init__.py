"""BFCL Audio: say a request aloud, degrade it, transcribe it, and grade the call that follows.

A waveform is a float tensor [samples] at ``RATE``, 16 kHz. A model's output is parsed and
compared, and never run as code.
"""

from .callers import Answer, answer
from .clarification import clarify
from .grading import first_fault, normalise
from .recognition import transcribe, word_error_rate
from .sound import RATE, add_noise, read_wav
from .spoken import spoken_style, write_numbers
from .synthesis import speak
from .tools import read_tools
from .turns import grade_turns

__all__ = [
    "RATE",
    "Answer",
    "add_noise",
    "answer",
    "clarify",
    "first_fault",
    "grade_turns",
    "normalise",
    "read_tools",
    "read_wav",
    "speak",
    "spoken_style",
    "transcribe",
    "word_error_rate",
    "write_numbers",
]
