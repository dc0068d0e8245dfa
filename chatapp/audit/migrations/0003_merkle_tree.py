"""The entries of the HMAC chain become the leaves of the tree, as far as the chain verifies.

From its first fault on, they stay as they are, and the head loses its seal. Verifying then names that fault as before.
"""

import secrets

from django.db import DataError, migrations, models

from chatapp.audit.chain import erasure_seal, mac_of, pack, seal_of, sign
from chatapp.common.secrets import decrypt, encrypt
from chatapp.db.rows import execute_for_each
from evidence.entries import digest_of, leaf_of
from evidence.errors import MALFORMED
from evidence.tree import Tree

BATCH = 2000


def start_record(apps, schema_editor):
    """For a new installation, which runs no migration."""
    key = secrets.token_hex(32)
    head = apps.get_model("audit", "Head")
    head.objects.create(wrapped_key=encrypt(key), number=0, frontier="", seal=seal_of(0, "", key))


def grow_tree(apps, schema_editor):
    """Until it is done, `nodes` and `frontier` still hold the chain's MACs."""
    entries = apps.get_model("audit", "Entry").objects
    for head in apps.get_model("audit", "Head").objects.all()[:1]:
        key, tree, mac = decrypt(head.wrapped_key), Tree(), ""
        for batch in batches(entries):
            changes = []
            for entry in batch:
                if entry.number != tree.size + 1 or not is_genuine(entry, mac, key):
                    break
                salt = entry.salt if entry.erased_by is None else erasure_seal(entry, entry.erased_by, key)
                changes.append((pack(tree.append(leaf_of(entry))), salt, entry.number))
                mac = entry.nodes
            execute_for_each("UPDATE audit_entry SET nodes = %s, salt = %s WHERE number = %s", changes)
            if len(changes) < len(batch):
                break
        is_whole = (head.number, head.frontier, head.seal) == (tree.size, mac, sign(key, "head", tree.size, mac))
        head.frontier = pack(tree.frontier)
        head.seal = seal_of(head.number, head.frontier, key) if is_whole and entries.count() == tree.size else ""
        head.save()


def batches(entries):
    """Up to the first entry that cannot be read."""
    rest = everything = entries.order_by("number").values_list(named=True)
    for size in (BATCH, 1):
        try:
            while batch := list(rest[:size]):
                yield batch
                rest = everything.filter(number__gt=batch[-1].number)
        except (*MALFORMED, DataError):
            continue


def is_genuine(entry, previous, key):
    if entry.erased_by is None:
        is_whole = entry.digest == digest_of(entry)
    else:
        is_blank = not (entry.actor or entry.subject or entry.content)
        is_whole = is_blank and entry.salt == sign(key, "erased", entry.nodes, entry.erased_by)
    return is_whole and entry.nodes == mac_of(entry, previous, key)


class Migration(migrations.Migration):
    dependencies = [("audit", "0002_config_version"), ("operations", "0001_initial")]  # which starts the chain

    operations = [
        migrations.RenameField("entry", "mac", "nodes"),
        migrations.AlterField("entry", "nodes", models.TextField()),
        migrations.RenameField("head", "mac", "frontier"),
        migrations.AlterField("head", "frontier", models.TextField()),
        migrations.RunPython(grow_tree),
    ]
