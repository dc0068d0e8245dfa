"""What permissions and rules share: a level, and the tools that they cover."""

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agents.policy import Level
from chatapp.accounts.models import Group
from chatapp.catalog.models import Tool, Toolset

LEVELS = {
    Level.ALLOW.value: _("allow: runs unasked"),
    Level.ASK.value: _("ask: the user approves"),
    Level.COUNTERSIGN.value: _("countersign: the user, then a second person"),
    Level.DENY.value: _("deny: never"),
}
LEVEL_NAMES = {
    Level.ALLOW.value: _("allow"),
    Level.ASK.value: _("ask"),
    Level.COUNTERSIGN.value: _("countersign"),
    Level.DENY.value: _("deny"),
}
ONE_COVERAGE = _("Choose a tool or a toolset, not both.")


class Levelled(models.Model):
    """The level that a permission or a rule gives and, for `countersign`, the group that signs."""

    level: "models.CharField[str, str]"
    approvers = models.ForeignKey(
        Group,
        models.PROTECT,
        verbose_name=_("countersigned by"),
        null=True,
        blank=True,
        related_name="+",
        help_text=_("For countersign: the group from which a second person must sign."),
    )

    class Meta:
        abstract = True

    def clean(self) -> None:
        if (self.level == Level.COUNTERSIGN) != (self.approvers is not None):
            raise ValidationError(
                {"approvers": _("The level countersign needs a group to sign, and no other takes one.")}
            )

    @property
    def approvers_name(self) -> str:
        return self.approvers.name if self.approvers else ""


class Covering(models.Model):
    """Which tools a permission or a rule is for: one tool, a toolset or, with neither, every tool."""

    tool = models.ForeignKey(Tool, models.CASCADE, verbose_name=_("tool"), null=True, blank=True)
    toolset = models.ForeignKey(Toolset, models.CASCADE, verbose_name=_("toolset"), null=True, blank=True)
    only = models.CharField(
        _("only"),
        max_length=6,
        blank=True,
        choices=[("reads", _("tools that only read")), ("writes", _("tools that change data"))],
    )

    class Meta:
        abstract = True

    def check_coverage(self) -> None:
        if self.tool and self.toolset:
            raise ValidationError({"toolset": ONE_COVERAGE})
        if self.tool and self.only:
            raise ValidationError({"only": _("This narrows a toolset, and has no use with one tool.")})

    @property
    def covers_many(self) -> bool:
        return self.tool_id is None and self.tool is None  # a tool that is not stored yet has no id

    def covered(self, tools: list[Tool]) -> list[Tool]:
        """Those of these tools that it covers.

        Ids rule most out far sooner than `covers`, but a toolset that is new has none.
        """
        if toolset := self.toolset:
            tools = [tool for tool in tools if tool.toolset_id in (None, toolset.pk)]
        return list(filter(self.covers, tools))

    def covers(self, tool: Tool) -> bool:
        if not self.covers_many:
            return self.tool_id == tool.pk if self.tool_id else self.tool is tool
        in_toolset = not self.toolset or self.toolset is tool.toolset or self.toolset == tool.toolset
        return in_toolset and self.covers_kind_of(tool)

    def covers_kind_of(self, tool: Tool) -> bool:
        """Whether `only` admits the tool's kind: one that only reads, or one that changes data."""
        return self.only != ("writes" if tool.only_reads else "reads")

    @property
    def coverage(self) -> str:
        if self.tool:
            return self.tool.name
        words = {
            (True, ""): gettext("all of %(toolset)s"),
            (True, "reads"): gettext("the reads of %(toolset)s"),
            (True, "writes"): gettext("the writes of %(toolset)s"),
            (False, ""): gettext("all tools"),
            (False, "reads"): gettext("all reads"),
            (False, "writes"): gettext("all writes"),
        }[self.toolset is not None, self.only]
        return words % {"toolset": self.toolset}
