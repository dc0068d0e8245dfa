import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import chatapp.common.phrases


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0002_other_names_and_prefixes"),
        ("catalog", "0002_names_at_providers_and_servers"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Batch",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("origin", models.CharField(choices=[("chat", "a chat"), ("trial", "Try it")], max_length=10)),
                ("conversation_id", models.UUIDField(db_index=True, null=True)),
                ("untrusted_source", models.CharField(blank=True, max_length=200)),
                ("request_digest", models.CharField(blank=True, max_length=64)),
                ("stop_requested", models.BooleanField(default=False)),
                ("context", models.TextField(blank=True)),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Series",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField(blank=True)),
                ("everyone", models.BooleanField()),
                ("covers_after", models.DateTimeField()),
                (
                    "tool",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="catalog.tool"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RunningTotal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("owner", models.PositiveBigIntegerField()),
                ("correction", models.BooleanField()),
                ("at", models.DateTimeField()),
                ("before", models.TextField()),
                ("after", models.TextField()),
                (
                    "series",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="calls.series"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StandingApproval",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("conversation_id", models.UUIDField(db_index=True, null=True)),
                ("arguments", models.TextField(blank=True)),
                ("arguments_digest", models.CharField(blank=True, max_length=64)),
                ("definition_digest", models.CharField(max_length=64)),
                ("credential", models.CharField(max_length=60)),
                ("expires_at", models.DateTimeField()),
                ("tool", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="catalog.tool")),
                ("user", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="ToolCall",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("conversation_id", models.UUIDField(null=True)),
                ("position", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "waiting for approval"),
                            ("awaiting_countersign", "waiting for a countersignature"),
                            ("approved", "about to start"),
                            ("running", "running"),
                            ("succeeded", "succeeded"),
                            ("failed", "failed"),
                            ("unknown", "outcome unknown"),
                            ("denied", "denied"),
                            ("blocked", "blocked"),
                            ("invalid", "invalid"),
                            ("expired", "expired"),
                            ("cancelled", "cancelled"),
                        ],
                        default="pending",
                        max_length=20,
                    ),
                ),
                ("asked_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("judged_under", models.CharField(blank=True, max_length=64)),
                ("lease_until", models.DateTimeField(null=True)),
                ("provider_id", models.TextField(blank=True)),
                ("name", models.CharField(max_length=200)),
                ("raw_arguments", models.TextField()),
                ("title", models.CharField(max_length=200)),
                ("arguments", models.TextField(blank=True)),
                ("original_arguments", models.TextField(blank=True)),
                ("arguments_digest", models.CharField(blank=True, max_length=64)),
                ("definition_digest", models.CharField(blank=True, max_length=64)),
                ("redefined", models.BooleanField(default=False)),
                ("read_only", models.BooleanField(default=False)),
                ("trusted", models.BooleanField(default=False)),
                ("destination", chatapp.common.phrases.PhraseField(null=True)),
                ("level", models.CharField(blank=True, max_length=12)),
                ("reason", chatapp.common.phrases.PhraseField(null=True)),
                ("warning", models.BooleanField(default=False)),
                ("may_stand", models.BooleanField(default=False)),
                ("approvers", models.JSONField(default=list)),
                ("awaited", models.JSONField(default=list)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("notice", chatapp.common.phrases.PhraseField(null=True)),
                ("sources", models.JSONField(default=list)),
                ("images", models.JSONField(default=list)),
                ("result", models.TextField(blank=True)),
                ("partial", models.BooleanField(default=False)),
                (
                    "settlement",
                    models.CharField(
                        blank=True,
                        choices=[("done", "settled as done"), ("not_done", "settled as not done")],
                        max_length=10,
                    ),
                ),
                ("settled_at", models.DateTimeField(null=True)),
                ("settlement_note", models.TextField(blank=True)),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="calls",
                        to="calls.batch",
                    ),
                ),
                (
                    "settled_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "tool",
                    models.ForeignKey(
                        db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, to="catalog.tool"
                    ),
                ),
                (
                    "unconnected",
                    models.ForeignKey(
                        db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, to="catalog.toolset"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("channel", models.CharField(max_length=10)),
                ("digest", models.CharField(max_length=64)),
                ("notice_id", models.UUIDField(db_index=True, default=uuid.uuid4)),
                ("due_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now, null=True)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("fault", models.TextField(blank=True)),
                ("group", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="accounts.group")),
                ("call", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="calls.toolcall")),
            ],
        ),
        migrations.CreateModel(
            name="Image",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("media_type", models.CharField(max_length=20)),
                ("data", models.BinaryField()),
                ("call", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="calls.toolcall")),
            ],
        ),
        migrations.CreateModel(
            name="AskedGroup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("awaited", models.BooleanField()),
                ("group", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="accounts.group")),
                (
                    "call",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="calls.toolcall"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("stage", models.CharField(default="user", max_length=20)),
                ("signed_for", models.CharField(blank=True, max_length=150)),
                ("credential", models.CharField(max_length=60)),
                ("approved", models.BooleanField()),
                ("reason", models.TextField(blank=True)),
                ("arguments_digest", models.CharField(max_length=64)),
                ("definition_digest", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("waited_ms", models.PositiveBigIntegerField(default=0)),
                (
                    "group",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, to="accounts.group"),
                ),
                ("user", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL)),
                (
                    "call",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="approvals", to="calls.toolcall"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddConstraint(
            model_name="series",
            constraint=models.UniqueConstraint(fields=("tool", "path", "everyone"), name="one_series"),
        ),
        migrations.AddIndex(
            model_name="runningtotal",
            index=models.Index(fields=["series", "owner", "correction", "at", "id"], name="running_totals_in_order"),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["tool", "started_at"], name="calls_by_start"),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["conversation_id", "arguments_digest"], name="calls_by_arguments"),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(
                condition=models.Q(("unconnected__isnull", False)), fields=["unconnected"], name="calls_unconnected"
            ),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["user", "created_at"], name="calls_of_user"),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["name", "created_at"], name="calls_of_name"),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["status", "created_at"], name="calls_of_status"),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["name", "conversation_id"], name="conversations_with_name"),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["status", "conversation_id"], name="conversations_with_status"),
        ),
        migrations.AddConstraint(
            model_name="toolcall",
            constraint=models.UniqueConstraint(fields=("batch", "position"), name="position_in_batch"),
        ),
        migrations.AddConstraint(
            model_name="toolcall",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status__in", ["pending", "awaiting_countersign", "approved", "running"]),
                    models.Q(("result", ""), _negated=True),
                    _connector="OR",
                ),
                name="ended_call_has_a_result",
            ),
        ),
        migrations.AddConstraint(
            model_name="askedgroup",
            constraint=models.UniqueConstraint(fields=("call", "group"), name="group_asked_once"),
        ),
    ]
