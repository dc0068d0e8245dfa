"""For a supervisor, a load balancer and Prometheus."""

from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from chatapp.api.socket import consumers
from chatapp.audit.models import Head
from chatapp.calls.execution import running
from chatapp.common import metrics
from chatapp.events import tasks
from chatapp.events.bus import bus
from chatapp.operations import disks
from chatapp.siem.state import push_state
from chatapp.turns.runner import runners

View = Callable[[HttpRequest], HttpResponse]


def alive(request: HttpRequest) -> HttpResponse:
    """The liveness probe. It does not ask the database, which restarting this node would not mend."""
    return JsonResponse({"status": "ok"})


def ready(request: HttpRequest) -> HttpResponse:
    """The readiness probe. Without Redis events are late, which is better than no node being ready."""
    status = readiness()
    return JsonResponse({"status": status, "redis": bus.link and bus.link.up}, status=200 if status == "ok" else 503)


def readiness() -> str:
    if tasks.leaving.is_set():
        return "leaving"
    try:
        if disks.is_any_full():
            return "disk full"
        return "ok" if Head.objects.exists() else "no database"
    except DatabaseError:
        return "no database"


def measures(request: HttpRequest) -> HttpResponse:
    given = request.headers.get("Authorization", "")
    if not (settings.METRICS_TOKEN and constant_time_compare(given, f"Bearer {settings.METRICS_TOKEN}")):
        return JsonResponse({"detail": "Send COUNTERSIGN_METRICS_TOKEN as a bearer token."}, status=401)
    metrics.sockets.set(len(consumers))
    metrics.runners.set(len(runners) + len(running.batches))
    metrics.redis_up.set(not bus.link or bus.link.up)
    with suppress(DatabaseError):  # the others are then needed most
        push = push_state()
        metrics.siem_backlog.set(push.backlog if push else 0)
        metrics.siem_failing.set(bool(push and push.trouble))
    return HttpResponse(generate_latest(), CONTENT_TYPE_PLAIN_0_0_4)


PROBES: dict[str, View] = {"/healthz": alive, "/readyz": ready, "/metrics": measures}


def answer_probes(get_response: View) -> View:
    """The first middleware: a probe comes to the node's own address, which is not an allowed host."""
    return lambda request: PROBES.get(request.path, get_response)(request)
