"""Documents in a toolset named `handbook`, and a service that embeds text by its topics."""

import json

from chatapp.documents.indexing import schedule
from chatapp.documents.models import Collection
from tests.support.peers import Peer, json_response
from tests.support.streams import answer, calls

TOPICS = [("holiday", "vacation", "leave"), ("refund", "money"), ("laptop", "computer")]


class Embedder(Peer):
    keep_alive = False

    def answer(self, seen):
        if self.queue:
            return self.queue.popleft()
        texts = seen.body["input"]
        vectors = [[0.01, *(float(any(word in text for word in topic)) for topic in TOPICS)] for text in texts]
        data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        return json_response({"data": data[::-1], "usage": {"prompt_tokens": 1000 * len(texts)}})


def embedding_model(url, name="embedder"):
    """The file's tables for one, at a dollar for a million tokens."""
    provider = f'[providers.embedding]\npreset = "openai"\nbase_url = "{url}/v1"\napi_key_env = "TEST_API_KEY"'
    return f'{provider}\n[models."{name}"]\nprovider = "embedding"\ninput_price = 1\noutput_price = 0\n'


def handbook(site, files, more="", level="allow"):
    """Writes the files, names their folder, and permits the group `support`. Gives the folder."""
    folder = site.folder / "handbook"
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    permission = f'[[permissions]]\ntoolset = "handbook"\ngroup = "support"\nlevel = "{level}"'
    site.apply(f'[toolsets.handbook]\ndocuments = "handbook"\n{more}\n{permission}')
    index()
    return folder


def index():
    """A pass over each collection, at once. A server may be making one too, as another node would."""
    for pk in Collection.objects.filter(conversation=None).values_list("pk", flat=True):
        schedule.work_on(pk)


def use(chat, model, tool, files=(), **arguments):
    """Has the model call the tool, and gives what it was told."""
    model.script(calls((tool, arguments)), answer())
    chat.send("Look it up.", files=list(files)).rest()
    return json.loads(model.results()[-1])


def places(told):
    return [(passage["document"], passage["page"]) for passage in told["passages"]]
