import json
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import IntegrityError, models
from django.utils import timezone
from django.utils.crypto import salted_hmac

from chatapp.common.secrets import cipher
from chatapp.db.transactions import writing


class Memo(models.Model):
    """What is remembered of a form from one request to the next. Only the browser has the ticket that opens it."""

    ticket_digest = models.CharField(max_length=64, primary_key=True)
    content = models.TextField(blank=True)  # JSON, encrypted
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.ticket_digest


class Ticket:
    def __init__(self, secret: str) -> None:
        self.digest = salted_hmac(__name__, secret, algorithm="sha256").hexdigest()
        self.cipher, self.memo = cipher(settings.SECRET_KEY + secret), Memo.objects.filter(pk=self.digest)

    def claim(self, lifetime: timedelta) -> bool:
        """Makes its memo, empty. Of several who try at once, one succeeds."""
        try:
            with writing():
                self.memo.filter(expires_at__lte=timezone.now()).delete()
                Memo.objects.create(ticket_digest=self.digest, expires_at=timezone.now() + lifetime)
        except IntegrityError:
            return False
        return True

    def write(self, value: object, lifetime: timedelta) -> None:
        content = self.cipher.encrypt(json.dumps(value).encode()).decode()
        with writing():
            self.memo.update(content=content, expires_at=timezone.now() + lifetime)

    def read(self) -> Any:
        """What was written. None while nothing has been, and once it has expired."""
        content = self.memo.filter(expires_at__gt=timezone.now()).values_list("content", flat=True).first()
        return json.loads(self.cipher.decrypt(content)) if content else None


def forget_expired() -> None:
    Memo.objects.filter(expires_at__lte=timezone.now()).delete()
