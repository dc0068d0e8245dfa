import pytest
from django.conf import settings
from django.db import connection, transaction

from chatapp.calls.models import Batch, ToolCall
from chatapp.conversations.models import Turn
from chatapp.operations.database import prepare
from chatapp.permissions.models import Permission
from tests.support.contents import Contents
from tests.support.node import Node
from tests.support.peers import API_KEY, ScriptedModel, Service
from tests.support.server import Server, until
from tests.support.site import Site

shared_servers = []  # the one that tests share, once one of them has needed it


@pytest.fixture(scope="session")
def database():
    prepare()
    # Tests count what the model is offered, so they start with the clock as the one built-in tool.
    others = Permission.objects.exclude(tool__name="current_time")
    assert dict(others.values_list("tool__name", "level")) == {
        "read_page": "ask",
        "run_python": "ask",
        "search_attachments": "allow",
        "read_attachment": "allow",
    }
    others.delete()
    yield
    connection.close()


@pytest.fixture(scope="session")
def running_server(database):
    with Server(settings.DATA_DIR, COUNTERSIGN_METRICS_TOKEN="for-prometheus") as server:
        shared_servers.append(server)
        yield server


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model
    assert model.faults == []


@pytest.fixture
def service():
    with Service() as service:
        yield service


@pytest.fixture(scope="session")
def contents(database, tmp_path_factory):
    """Of a new installation, and of a furnished one."""
    bare = Contents()
    with ScriptedModel() as model, Service() as service:
        Site(tmp_path_factory.mktemp("furnished"), model, service).furnish()
    furnished = Contents()
    bare.put_back()
    return bare, furnished


@transaction.atomic
def put_back_when_idle(contents):
    """In one transaction, since a page's last request may still be on its way."""
    if idle := not (Turn.objects.filter(state="running").exists() or ToolCall.objects.exclude(lease_until=None)):
        contents.put_back()
    return idle


@pytest.fixture
def site(contents, tmp_path, model, service):
    bare, furnished = contents
    with transaction.atomic():
        furnished.put_back()
        (site := Site(tmp_path, model, service)).point_here()
    yield site
    Turn.objects.update(stop_requested=True)
    Batch.objects.update(stop_requested=True)

    def is_put_back():
        model.release()  # each time, since a request may have been on its way
        service.release()
        return put_back_when_idle(bare)

    until(is_put_back)


@pytest.fixture
def server(running_server, site):
    """Fails a test during which the server logs a traceback, unless the test has said that it expects one."""
    site.server, running_server.expects_traceback = running_server, False
    if running_server.process.poll() is not None:
        running_server.start()
    before = running_server.log.read_text()
    yield running_server
    if running_server.process.poll() is not None:
        running_server.start()
    logged = running_server.log.read_text().removeprefix(before)
    assert running_server.expects_traceback or "Traceback" not in logged, logged
    assert API_KEY not in logged


@pytest.fixture
def node(site, model, service, contents):
    """In place of the shared server, whose sweep would act when it pleases."""
    for server in shared_servers:
        server.kill()
    with Node(model, service) as node:
        yield node
    contents[1].put_back()


@pytest.fixture
def clerk(server, site):
    return site.client("clerk")
