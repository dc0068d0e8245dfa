from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.forms import LimitedToGroups
from chatapp.catalog.admin.deleting import UsedByConversations
from chatapp.catalog.models import Assistant
from chatapp.common.widgets import TEXTS


@admin.register(Assistant)
class AssistantAdmin(UsedByConversations):
    from_conversation = "assistant"
    form = LimitedToGroups
    formfield_overrides = TEXTS
    list_display = ["name", "description", "model", "enabled"]
    list_select_related = ["model"]
    filter_horizontal = ["tools", "groups"]
    fieldsets = [
        (None, {"fields": ["name", "description", "prompt", "starters", "model", "effort", "tools"]}),
        (_("Who may use it"), {"fields": ["enabled", "restricted", "groups"]}),
        (_("Advanced"), {"fields": ["answer_schema"], "classes": ["collapse"]}),
    ]
