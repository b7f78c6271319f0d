"""The result record: one JSON file for each run of a chapter."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from reprobook._files import find_book, shipped_book
from reprobook._memory import WORKER_MB
from reprobook._syntax import digest
from reprobook.evidence.claims import CHOICES, GATES, VERDICTS

__all__ = ["RecordError", "read_record"]

Record = dict[str, Any]
FORMAT = 2
PROFILES = ("book", "class", "quick", "large")
DEMONSTRATION = "quick"  # the profile that is too small to judge anything
FIDELITIES = {
    "checked": "named functions agree with numbers from the authors' code, or a transcription",
    "described": "built from a description of the method",
    "reconstructed": "a central part of the method is our guess; verdicts apply to our version",
}
DATA_KINDS = ("real", "simulated", "mixed")

_NUMBER, _NONE = int | float, type(None)
_FIELDS: dict[str, Any] = {
    **dict.fromkeys(("chapter", "profile", "fingerprint", "fidelity", "data"), str),
    **dict.fromkeys(("parameters", "run", "tables"), dict),
    "claims": list,
}
_RUN_FIELDS: dict[str, Any] = {"seconds": _NUMBER, "peak_mb": _NUMBER, "device": str}
_CLAIM_FIELDS: dict[str, Any] = {
    **dict.fromkeys(("id", "kind", "source", "statement", "metric", "unit", "verdict"), str),
    **dict.fromkeys(("threshold", "margin"), _NUMBER),
    "effects": list,
    "estimate": _NUMBER | _NONE,
    "interval": list | _NONE,
}
_SINCE_FORMAT_2: dict[str, Any] = {"headline": bool, "where": str, "needs": list}


class RecordError(ValueError):
    """A file is not a result record that this version can read."""


def _require(holder: Any, fields: dict[str, Any], what: str) -> None:
    for name, kind in fields.items():
        if not (isinstance(holder, dict) and name in holder and isinstance(holder[name], kind)):
            raise ValueError(f"{what} has no valid {name!r}")


def _require_gates(record: Record) -> None:
    _require(record, {"findings": str}, "it")
    checks = [claim["id"] for claim in record["claims"] if claim["kind"] == "check"]
    for number, claim in enumerate(record["claims"], 1):
        _require(claim, _SINCE_FORMAT_2, f"claim {number}")
        if claim.get("gate") not in (None, *GATES):
            raise ValueError(f"claim {number} has the unknown gate {claim['gate']!r}")
        if missing := [id for id in claim["needs"] if id not in checks]:
            raise ValueError(f"claim {number} needs {missing[0]!r}, which is not a check")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"it holds {name}")


def read_record(path: str | Path) -> Record:
    """Read a result record, or raise :class:`RecordError` saying what is wrong with it.

    A record of format 1 is returned as it was written. It has no gates, so its tests are
    provisional.
    """
    try:
        record = json.loads(Path(path).read_bytes(), parse_constant=_refuse_constant)
        _require(record, {"format": int}, "it")
        if not 1 <= (written := record["format"]) <= FORMAT:
            raise ValueError(f"its format is {written}, and this version reads 1 to {FORMAT}")
        _require(record, _FIELDS, "it")
        _require(record["run"], _RUN_FIELDS, "its run")
        if record["fidelity"] not in FIDELITIES:
            raise ValueError(f"it has the unknown fidelity {record['fidelity']!r}")
        for number, claim in enumerate(record["claims"], 1):
            _require(claim, _CLAIM_FIELDS, f"claim {number}")
            for field, allowed in (CHOICES | {"verdict": VERDICTS}).items():
                if claim[field] not in allowed:
                    raise ValueError(f"claim {number} has the unknown {field} {claim[field]!r}")
        if written >= 2:
            _require_gates(record)
    except (OSError, ValueError) as error:
        raise RecordError(f"cannot read the result record {path}: {error}") from error
    return record


def dump_record(record: Record) -> str:
    """JSON in which a list of numbers stays on one line."""
    text = json.dumps(record, indent=1, ensure_ascii=False, allow_nan=False)
    return (
        re.sub(r"\[\n[-+\d\s.,e]+\]", lambda m: "[" + " ".join(m[0][1:-1].split()) + "]", text)
        + "\n"
    )


def sealed(record: Record) -> Record:
    """The record with a checksum of everything else in it, by which an edit is seen."""
    content = {name: value for name, value in record.items() if name != "seal"}
    return content | {"seal": digest(json.dumps(content, sort_keys=True))}


def edited(record: Record) -> bool:
    """Whether the record differs from what its run wrote. Format 1 need not have a seal."""
    return (record["format"] > 1 or "seal" in record) and record != sealed(record)


def published_data() -> Path:
    """The `data` of the book around the working folder, or else of the one that we ship."""
    return (find_book() or shipped_book()) / "data"


def published_record(slug: str) -> Record | None:
    """None if there is none that can be read: a run must be able to replace a damaged one."""
    with suppress(RecordError):
        return read_record(published_data() / "results" / f"{slug}.json")
    return None


def worker_mb(record: Record | None) -> float:
    """The memory that a run took for each of its workers."""
    if not (record and record["run"]["peak_mb"]):
        return WORKER_MB
    return float(record["run"]["peak_mb"] / record["run"].get("workers", 1))
