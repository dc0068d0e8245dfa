import django
from channels.routing import ProtocolTypeRouter, URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import path, re_path

django.setup(set_prefix=False)  # loads the apps, which the next two need

from chatapp.api.socket import EventConsumer  # noqa: E402
from chatapp.operations.serving.handler import Handler  # noqa: E402

sockets = URLRouter([path("ws", EventConsumer.as_asgi()), re_path("", WebsocketDenier.as_asgi())])
application = ProtocolTypeRouter({"http": Handler(), "websocket": sockets})
