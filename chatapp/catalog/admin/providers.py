"""Providers and their models, with picking from a provider's list and testing with a real tool call."""

from decimal import Decimal
from typing import Any

from asgiref.sync import async_to_sync
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, path, reverse
from django.utils.formats import number_format
from django.utils.html import format_html, format_html_join
from django.utils.timezone import localtime
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from agents.providers.checks import CheckFailed, check_tool_call
from agents.providers.discovery import Description, describe, list_models
from agents.providers.errors import ProviderError
from agents.providers.facts import PRESETS
from chatapp.catalog import model_facts
from chatapp.catalog.admin.deleting import UsedByConversations, WarnsOfLinks
from chatapp.catalog.admin.secrets import HoldsSecret
from chatapp.catalog.forms import ModelForm, ProviderForm
from chatapp.catalog.models import Model, Provider
from chatapp.common.numbers import write_number
from chatapp.common.phrases import say


def report(request: HttpRequest, provider: Provider, error: ProviderError) -> None:
    messages.error(request, f"{say(error.sentence(provider.name))} {error.detail}")


def learn(request: HttpRequest, model: Model) -> None:
    try:
        description = async_to_sync(describe)(model.ready(), model.preset.tells)
    except ProviderError as error:
        if model.preset.tells != "list":  # many hosts have none
            words = _("The server did not tell the context size of %(model)s. Set it yourself. %(cause)s")
            messages.warning(request, words % {"model": model, "cause": error.detail})
        return
    model_facts.store(model, description)
    model.learned = model.learned_from(description)
    if size := description.facts.get("context_tokens"):
        words = _("The server gives %(model)s a context of %(size)s tokens.")
        messages.info(request, words % {"model": model, "size": number_format(size, force_grouping=True)})


def test(request: HttpRequest, model: Model) -> None:
    if model.preset.tells:
        learn(request, model)
    try:
        async_to_sync(check_tool_call)(model.ready())
    except ProviderError as error:
        report(request, model.provider, error)
    except CheckFailed as error:
        messages.warning(request, f"{model}: {say(error.phrase)}")
    else:
        done = _("%(model)s works: it called a test tool, and answered after the result.")
        messages.success(request, done % {"model": model})


class ModelInline(admin.StackedInline[Model, Provider]):
    model = Model
    fields = ["name", "base_model", "default", "max_output_tokens", "effort"]
    extra = 0
    show_change_link = True


@admin.register(Provider)
class ProviderAdmin(WarnsOfLinks, HoldsSecret):
    form = ProviderForm
    list_display = ["name", "preset", "address", "has_key"]
    readonly_fields = ["failures"]
    inlines = [ModelInline]

    def get_fieldsets(self, request: HttpRequest, obj: Provider | None = None) -> Any:
        failures = ["failures"] if obj and obj.failures.exists() else []
        return [
            (None, {"fields": ["name", "preset", "base_url", "key", "remove_secret", *failures]}),
            (_("Advanced"), {"fields": ["headers", "remove_headers", "facts"], "classes": ["collapse"]}),
        ]

    def get_urls(self) -> list[URLPattern]:
        guard = self.admin_site.admin_view
        return [
            path("<int:pk>/pick/", guard(self.pick), name="catalog_provider_pick"),
            path("<int:pk>/test/", guard(require_POST(self.test)), name="catalog_provider_test"),
            *super().get_urls(),
        ]

    def response_add(self, request: HttpRequest, obj: Provider, post_url_continue: str | None = None) -> HttpResponse:
        response = super().response_add(request, obj, post_url_continue)
        goes_on = "_save" in request.POST and "_popup" not in request.POST and not obj.model_set.exists()
        return redirect("admin:catalog_provider_pick", obj.pk) if goes_on else response

    def test(self, request: HttpRequest, pk: int) -> HttpResponse:
        if model := get_object_or_404(Provider, pk=pk).model_set.first():
            test(request, model)
        return redirect("admin:catalog_provider_change" if model else "admin:catalog_provider_pick", pk)

    def pick(self, request: HttpRequest, pk: int) -> HttpResponse:
        provider = get_object_or_404(Provider, pk=pk)
        if not PRESETS[provider.preset].lists_models:
            messages.info(request, _("This provider does not list your deployments. Add each by its name."))
            return redirect(f"{reverse('admin:catalog_model_add')}?provider={pk}")
        try:
            offered = async_to_sync(list_models)(Model(provider=provider).ready())
        except ProviderError as error:
            report(request, provider, error)
            return redirect("admin:catalog_provider_change", pk)
        added = {model.name_at_provider or model.name for model in provider.model_set.all()}
        if request.method == "POST":
            for name in sorted(offered.keys() & set(request.POST.getlist("name")) - added):
                add_model(request, Model(name=name, provider=provider), offered[name])
            return redirect("admin:catalog_provider_change", pk)
        rows = [
            {"name": name, "context": offered[name].facts.get("context_tokens"), "added": name in added}
            for name in sorted(offered)
        ]
        context = {"title": _("Pick models"), "opts": self.opts, "original": provider, "rows": rows}
        return render(request, "admin/catalog/provider/pick.html", self.admin_site.each_context(request) | context)

    @admin.display(description=_("API key"), boolean=True)
    def has_key(self, provider: Provider) -> bool:
        return bool(provider.api_key)

    @admin.display(description=_("address"))
    def address(self, provider: Provider) -> str:
        return provider.address

    @admin.display(description=_("Latest failures"))
    def failures(self, provider: Provider) -> str:
        rows = ((f"{localtime(each.at):%Y-%m-%d %H:%M}", each.model, each.detail) for each in provider.failures.all())
        return format_html_join("", "<p>{} · {}<br><code>{}</code></p>", rows)


def add_model(request: HttpRequest, model: Model, description: Description) -> None:
    model.learned = model.learned_from(description)
    try:
        with transaction.atomic():
            model.full_clean()
            model.save()
    except ValidationError as error:
        messages.error(request, f"{model}: {' '.join(error.messages)}")
    else:
        messages.success(request, _("Added %(model)s.") % {"model": model})


@admin.register(Model)
class ModelAdmin(UsedByConversations):
    from_conversation = "model"
    form = ModelForm
    list_display = ["name", "provider", "default", "effort", "max_output_tokens", "price"]
    list_select_related = ["provider"]
    readonly_fields = ["price", "context_now", "in_effect"]
    filter_horizontal = ["groups"]
    fieldsets = [
        (
            None,
            {
                "fields": [
                    "name",
                    "provider",
                    "name_at_provider",
                    "base_model",
                    "default",
                    "max_output_tokens",
                    "effort",
                    "preserve_thinking",
                    "context_tokens",
                    "context_now",
                ]
            },
        ),
        (
            _("Price"),
            {
                "description": _("In dollars for a million tokens. Leave them empty for the preset's or the server's."),
                "fields": ["price", "input_price", "cached_price", "output_price"],
            },
        ),
        (_("Who may use it"), {"fields": ["restricted", "groups"]}),
        (_("Advanced"), {"fields": ["facts", "in_effect"], "classes": ["collapse"]}),
    ]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.test))
        return [path("<int:pk>/test/", view, name="catalog_model_test"), *super().get_urls()]

    def test(self, request: HttpRequest, pk: int) -> HttpResponse:
        test(request, get_object_or_404(Model, pk=pk))
        return redirect("admin:catalog_model_change", pk)

    @admin.display(description=_("price now"))
    def price(self, model: Model) -> str:
        stored = Model.objects.filter(pk=model.pk).first()  # a form that was refused has left its input on `model`
        if not (facts := stored and stored.all_facts()) or not (price := facts.price):
            return str(_("as the provider reports") if facts and facts.reports_cost else _("unknown"))
        cached = price.input if price.cached is None else price.cached
        amounts = written(input=price.input, cached=cached, output=price.output)
        parts = [_("$%(input)s in, $%(cached)s cached, $%(output)s out") % amounts]
        if facts.cache_write_factor != 1:
            parts.append(
                _("$%(amount)s to write to the cache") % written(amount=price.input * facts.cache_write_factor)
            )
        for tier in facts.price_tiers:
            amounts = written(input=price.input * tier.input, output=price.output * tier.output)
            above = number_format(tier.above, force_grouping=True)
            parts.append(_("above %(above)s tokens, $%(input)s in and $%(output)s out") % (amounts | {"above": above}))
        return "; ".join(parts)

    @admin.display(description=_("context size now"))
    def context_now(self, model: Model) -> str:
        stored = Model.objects.filter(pk=model.pk).first()
        if not stored or not (size := stored.all_facts().context_tokens):
            return str(_("unknown"))
        shown = number_format(size, force_grouping=True)
        is_told = size == stored.description.facts.get("context_tokens")
        return _("%(size)s, as its server says") % {"size": shown} if is_told else shown

    @admin.display(description=_("In effect"))
    def in_effect(self, model: Model) -> str:
        stored = Model.objects.filter(pk=model.pk).first()
        return (
            format_html('<pre class="code">{}</pre>', stored.all_facts().model_dump_json(indent=2)) if stored else "-"
        )


def written(**amounts: Decimal) -> dict[str, str]:
    """Each amount as the form's own fields write it, so that it can be copied into one."""
    return {name: write_number(f"{float(amount):g}") for name, amount in amounts.items()}
