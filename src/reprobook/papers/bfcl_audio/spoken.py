"""Written requests as a person might say them, and spoken numbers as digits again."""

import re

__all__: list[str] = []

_NUMBER = re.compile(r"(?<![\w.])(\$?)(-?)(\d+(?:,\d{3})*)(\.\d+)?(st|nd|rd|th)?(%?)(?!\w|\.\d)")
_ORDERS = "Find|Get|Calculate|Search|Book|Give|Show|Tell|Retrieve|Check|Create|Convert|Play|Make"
_CONTRACTIONS = {"What is": "What's", "I would": "I'd", "I am": "I'm", "I want to": "I wanna"}
_CARDINAL = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|"
    "seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
)
_NTH = r"(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf|\w+teen|\w+tie)th"
_ORDINAL = f"first|second|third|{_NTH}"  # the first three are also ordinary words
_PART = f"(?:{_CARDINAL}|hundred|thousand|million|billion)"
_AND = rf"(?:(?<=hundred)|(?<=thousand)) and (?!(?:{_CARDINAL}) hundred)"  # not "100 and 120"
_SPACE = rf" (?!(?:{_CARDINAL})-(?!{_CARDINAL}|{_ORDINAL}))"  # not "three two-bedroom flats"
_IN_WORDS = re.compile(
    rf"\b(minus )?((?:{_CARDINAL})(?:(?:-|{_SPACE}|{_AND}| point | oh-){_PART})*"
    rf"(?:-(?:{_ORDINAL})| dollars| percent)?|{_NTH})\b",
    re.IGNORECASE,
)


def _say_number(match: re.Match[str]) -> str:
    from num2words import num2words

    dollar, minus, whole, fraction, ordinal, percent = match.groups()
    n = int(whole.replace(",", "")[:9])
    if len(whole.replace(",", "")) > 9 or (whole[0] == "0" and len(whole) > 1):  # an identifier
        words = [num2words(digit) for digit in whole if digit != ","]
    else:
        year = len(whole) == 4 and 1500 < n < 2100 and not (dollar or fraction or percent)
        words = [num2words(n, to="ordinal" if ordinal else "year" if year else "cardinal")]
    if fraction:
        words += ["point", *map(num2words, fraction[1:])]
    words = (
        ["minus"] * bool(minus) + words + ["dollars"] * bool(dollar) + ["percent"] * bool(percent)
    )
    return " ".join(words).replace(",", "")


def say_numbers(text: str) -> str:
    return _NUMBER.sub(_say_number, text)


def spoken_style(text: str) -> str:
    """Numbers and their signs in words, no quotation marks, contractions and a casual opening."""
    text = re.sub(r"\"|(?<!\w)'|'(?!\w)", "", say_numbers(text))
    for long, short in _CONTRACTIONS.items():
        text = re.sub(rf"\b{long}\b", short, text)
    return re.sub(rf"^({_ORDERS})\b", lambda order: f"Can you {order[0].lower()}", text)


def write_numbers(text: str) -> str:
    """A transcript with its numbers in digits, by Whisper's own rules."""
    from transformers.models.whisper.english_normalizer import EnglishNumberNormalizer

    normalised = EnglishNumberNormalizer()

    def digits(found: re.Match[str]) -> str:
        said = found[2].lower().replace("-", " ").replace("ninth", "nineth")  # as it spells that
        number: str = normalised(said)
        return "-" * bool(found[1]) + number.replace("one", "1")  # which it leaves as a word

    return _IN_WORDS.sub(digits, text)
