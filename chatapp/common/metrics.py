"""What one node counts, for Prometheus. No label holds a name that a user or a model chose."""

from prometheus_client import Counter, Gauge, Histogram

SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)

turns = Counter("countersign_turns", "Turns that reached a state.", ["state"])
calls = Counter("countersign_tool_calls", "Tool calls that reached a status.", ["status"])
responses = Counter("countersign_model_responses", "Responses of a model, by how they ended.", ["model", "status"])
first_token = Histogram(
    "countersign_first_token_seconds", "A model's time to its first token.", ["model"], buckets=SECONDS
)
requests = Histogram("countersign_request_seconds", "HTTP requests, by status.", ["status"], buckets=SECONDS)
sockets = Gauge("countersign_sockets", "Open sockets.")
runners = Gauge("countersign_running_turns", "Turns that run on this node.")
redis_up = Gauge("countersign_redis_up", "Whether this node hears the others.")
siem_backlog = Gauge("countersign_siem_backlog_entries", "Entries of the audit record that the SIEM has yet to take.")
siem_failing = Gauge("countersign_siem_failing", "Whether the push to the SIEM needs attention.")
