"""The database's own full-text index, over Passage.tokens. The tokens come ready, with spaces between them."""

from typing import Any

from django.db import migrations

PASSAGE_INDEX = {
    "sqlite": [
        """CREATE VIRTUAL TABLE passage_index USING fts5(
            tokens, content=documents_passage, content_rowid=id, tokenize=ascii, detail=none, columnsize=0)""",
        """CREATE TRIGGER passage_added AFTER INSERT ON documents_passage BEGIN
            INSERT INTO passage_index(rowid, tokens) VALUES (new.id, new.tokens); END""",
        """CREATE TRIGGER passage_removed AFTER DELETE ON documents_passage BEGIN
            INSERT INTO passage_index(passage_index, rowid, tokens) VALUES ('delete', old.id, old.tokens); END""",
    ],
    # With fastupdate, each of a search's many look-ups would read the whole list of pending entries.
    "postgresql": [
        """CREATE INDEX passage_index ON documents_passage
            USING gin (array_to_tsvector(string_to_array(tokens, ' '))) WITH (fastupdate = off)"""
    ],
}


def index_passages(apps: Any, schema_editor: Any) -> None:
    for statement in PASSAGE_INDEX[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("documents", "0001_initial")]
    operations = [migrations.RunPython(index_passages)]
