"""BFCL's requests, labelled by the service that answers them."""

from reprobook.data.bfcl import bfcl_tasks

from .episodes import Task

__all__: list[str] = []

LABELS = {
    **dict.fromkeys(("Movies", "Media"), "films"),
    **dict.fromkeys(("Buses", "Trains", "Flights", "RentalCars", "RideSharing"), "transport"),
    **{name: name.lower() for name in ("Music", "Events", "Hotels", "Weather", "Homes")},
    **{"Travel": "attractions", "Services": "appointments", "Payment": "payments"},
}


def service_requests() -> list[Task]:
    """The 662 distinct requests whose right function belongs to one of the ten services."""
    found = {}
    for task in bfcl_tasks("live_simple") + bfcl_tasks("live_multiple"):
        service = next(iter(task["ground_truth"][0])).partition("_")[0]
        if service in LABELS:
            (text,) = (m["content"] for m in task["question"][0] if m["role"] == "user")
            found[" ".join(text.split())] = LABELS[service]
    return [Task(*pair) for pair in found.items()]
