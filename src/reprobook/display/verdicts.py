"""A chapter's claims before the experiment, and its verdicts after."""

from reprobook.display.intervals import LEGEND, role, verdict_table
from reprobook.display.text import emit, emit_markdown, markdown_table, plain, say
from reprobook.evidence import Study
from reprobook.evidence.record import (
    DEMONSTRATIONS,
    FIDELITIES,
    Record,
    effect_text,
    failed_checks,
    published_record,
)

__all__ = ["show_claims", "show_verdicts"]


def show_claims(study: Study) -> None:
    """Show the declared claims, with the threshold and margin that each will be held to."""
    rows = [
        (
            f"**{role(vars(claim)).capitalize()}.** {plain(claim.statement)}",
            f"{plain(claim.metric.rstrip('.'))}; one for each {claim.unit}",
            f"{claim.threshold:g}".replace("-", "−"),
            f"{claim.margin:g}",
        )
        for claim in study.claims.values()
    ]
    emit_markdown(markdown_table(("Claim", "Effect", "Threshold", "Margin"), rows), "claims")


def show_verdicts(record: Record) -> None:
    """Show each claim's interval and verdict; at ``quick`` and ``class``, the published ones."""
    if record["profile"] in DEMONSTRATIONS:
        opening = f"> **Note.** The `{record['profile']}` profile is too small to judge anything"
        if (published := published_record(record["chapter"])) is None:
            say(f"{opening}, and this chapter has no published run yet.")
            return
        say(f"{opening}. These are the **published** run's verdicts, not those of this run.")
        record = published
    claims = record["claims"]
    if failed := failed_checks(claims):
        say(
            f"> **Warning.** A check of the set-up failed ({plain(', '.join(failed))}), so this "
            "run gives no verdicts. Only the checks are shown."
        )
        claims = [claim for claim in claims if claim["kind"] == "check"]
    lines = (f"{c['verdict']}: {c['statement']} {effect_text(c)}" for c in claims)
    emit({"text/html": verdict_table(claims), "text/plain": "\n".join(lines)}, "verdicts")
    fidelity = record["fidelity"]
    note = f"Verdicts hold at our scale. Fidelity is *{fidelity}*: {FIDELITIES[fidelity]}."
    emit_markdown(f"{note} {LEGEND}", "legend")
