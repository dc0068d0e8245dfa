"""A receiver of the push, as a log system would be."""

import json

from tests.support.peers import Peer, json_response


class Receiver(Peer):
    """It takes each request, unless its script has another answer or the request is larger than `max_bytes`."""

    max_bytes = 2**20

    def __init__(self):
        self.taken = []  # the bodies
        super().__init__()

    def answer(self, seen):
        if self.queue:
            return reply(seen) if callable(reply := self.queue.popleft()) else reply
        if len(seen.raw) > self.max_bytes:
            return json_response({"text": "Content too large"}, 413)
        self.taken.append(seen.raw)
        return json_response({"text": "Success", "code": 0})

    @property
    def events(self):
        return [json.loads(line) for body in self.taken for line in body.splitlines()]

    @property
    def numbers(self):
        return [each["metadata"]["sequence"] for each in self.events if "sequence" in each["metadata"]]
