from allauth.account import views as allauth
from django.contrib import admin
from django.urls import path
from django.views.generic import RedirectView
from django.views.i18n import JavaScriptCatalog

from chatapp.api.pages import chat
from chatapp.api.root import api
from chatapp.console import citations, home, notices, personal
from chatapp.console.accounts import connections, delegates, invitations, login, passkeys, sessions
from chatapp.console.clients import consent, oauth, registration
from chatapp.console.clients import page as clients
from chatapp.console.links.views import edit_link
from chatapp.console.permissions.grid import grid
from chatapp.console.permissions.tester import tester
from chatapp.console.policy.access_page import access
from chatapp.console.policy.builder import build
from chatapp.console.policy.new_tools import accept_new
from chatapp.console.retention import erasure, retention
from chatapp.console.routines import views as routines
from chatapp.console.tools import documents, pasting, tool, toolset
from chatapp.operations import views as operations
from chatapp.operations.setup import setup
from chatapp.review import views as review
from chatapp.siem.views import siem

urlpatterns = [
    path("", chat, name="chat"),
    path("c/<uuid:conversation_id>", chat),
    path("calls/<uuid:call_id>", chat, name="call"),
    path("approvals", chat, name="approvals"),
    path("settings/", personal.settings, name="settings"),
    path("settings/tokens/<int:pk>/revoke", personal.revoke_token, name="revoke_token"),
    path("settings/standing/<int:pk>/revoke", personal.revoke_standing, name="revoke_standing"),
    path("settings/connections/<int:pk>", connections.connect, name="connect"),
    path("settings/connections/<int:pk>/return", connections.connected, name="connected"),
    path("oauth/clients/<int:pk>.json", connections.client_metadata, name="oauth_client"),
    path("settings/clients", clients.clients, name="clients"),
    path("settings/clients/<int:pk>/revoke", personal.revoke_token, {"page": "clients"}, name="revoke_client"),
    path(".well-known/oauth-protected-resource", oauth.resource_metadata),
    path(".well-known/oauth-protected-resource/mcp", oauth.resource_metadata, {"path": "/mcp"}),
    path(".well-known/oauth-authorization-server", oauth.server_metadata),
    path("oauth/register", registration.register, name="oauth_register"),
    path("oauth/authorize", consent.authorize, name="oauth_authorize"),
    path("oauth/token", oauth.token, name="oauth_token"),
    path("oauth/revoke", oauth.revoke, name="oauth_revoke"),
    path("settings/delegates", delegates.delegates, name="delegates"),
    path("settings/delegates/<int:pk>/end", delegates.end, name="end_delegation"),
    path("settings/routines", routines.listing, name="routines"),
    path("settings/routines/new", routines.edit, name="new_routine"),
    path("settings/routines/<int:pk>", routines.edit, name="edit_routine"),
    path("settings/routines/<int:pk>/act", routines.act, name="act_on_routine"),
    path("settings/sign-ins", sessions.sign_ins, name="sign_ins"),
    path("settings/sign-ins/end", sessions.sign_out_others, name="sign_out_others"),
    path("settings/sign-ins/<int:pk>/end", sessions.sign_out_others, name="sign_out_one"),
    path("settings/sign-ins/passkeys/add", passkeys.add, name="add_passkey"),
    path("settings/sign-ins/passkeys/options", passkeys.begin_adding, name="begin_adding_passkey"),
    path("settings/sign-ins/passkeys/<int:pk>/remove", passkeys.remove, name="remove_passkey"),
    path("images/<int:pk>", review.image, name="image"),
    path("documents/files/<uuid:file_id>/<int:page>/<int:passage>", citations.attachment_page, name="attachment_page"),
    path("documents/<int:toolset_id>/<slug:key>/original", citations.document_original, name="document_original"),
    path(
        "documents/<int:toolset_id>/<slug:key>.<slug:version>/<int:page>/<int:passage>",
        citations.document_page,
        name="document_page",
    ),
    path("api/", api.urls),
    path("admin/", admin.site.admin_view(home.home)),
    path("admin/switch/", admin.site.admin_view(home.switch), name="switch"),
    path("admin/paste-json/", admin.site.admin_view(pasting.paste), name="paste_servers"),
    path("admin/toolsets/<int:pk>/", admin.site.admin_view(toolset.toolset), name="toolset"),
    path("admin/toolsets/<int:pk>/documents/", admin.site.admin_view(documents.documents), name="documents"),
    path("admin/new-tools/", admin.site.admin_view(accept_new), name="accept_new"),
    path("admin/tools/<int:pk>/", admin.site.admin_view(tool.tool), name="tool"),
    path("admin/tools/<int:pk>/accept/", admin.site.admin_view(tool.accept), name="accept"),
    path("admin/tools/<int:pk>/preview/", admin.site.admin_view(edit_link), {"field": "preview"}, name="tool_preview"),
    path("admin/tools/<int:pk>/undo/", admin.site.admin_view(edit_link), {"field": "undo"}, name="tool_undo"),
    path("admin/routines/<int:pk>/act/", admin.site.admin_view(routines.act_as_admin), name="admin_act_on_routine"),
    path("admin/invite/", admin.site.admin_view(invitations.invite), name="invite"),
    path("admin/grid/", admin.site.admin_view(grid), name="grid"),
    path("admin/groups/<int:pk>/test-webhook/", admin.site.admin_view(notices.try_webhook), name="try_webhook"),
    path("admin/test-email/", admin.site.admin_view(notices.try_email), name="try_email"),
    path("admin/tester/", admin.site.admin_view(tester), name="tester"),
    path("admin/access/", admin.site.admin_view(access), name="access"),
    path("admin/rule-builder/", admin.site.admin_view(build), name="build_rule"),
    path("admin/retention/", admin.site.admin_view(retention), name="retention"),
    path("admin/erasure/", admin.site.admin_view(erasure), name="erasure"),
    path("admin/", admin.site.urls),
    path("review/", review.listing, {"name": "conversations"}, name="review"),
    path("review/attention", review.needs_attention, name="attention"),
    path("review/tool-calls", review.listing, {"name": "tool-calls"}, name="tool-calls"),
    path("review/audit", review.listing, {"name": "audit"}, name="audit"),
    path("review/siem", siem, name="siem"),
    path("review/holds", review.holds, name="holds"),
    path("review/tool-calls/<uuid:call_id>", review.one_call, name="reviewed_call"),
    path("review/requests/<uuid:message_id>", review.sent_request, name="request"),
    path("review/<uuid:conversation_id>", review.transcript, name="transcript"),
    path("usage/", review.report, {"name": "model"}, name="usage"),
    path("usage/tools", review.report, {"name": "tool"}, name="tool-usage"),
    path("usage/model-use", review.listing, {"name": "model-use"}, name="model-use"),
    path("usage/tool-use", review.listing, {"name": "tool-use"}, name="tool-use"),
    # Only these of allauth's pages: there is no sign-up, and nothing that depends on email.
    path("accounts/login/", login.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("accounts/password/", allauth.password_change, name="account_change_password"),
    path("accounts/no-password/", RedirectView.as_view(pattern_name="settings"), name="account_set_password"),
    path("accounts/oidc/<slug:name>/", login.start_oidc, name="oidc"),
    path("accounts/oidc/<slug:name>/return", login.oidc_callback, name="oidc_return"),
    path("accounts/passkey/", passkeys.sign_in, name="passkey_sign_in"),
    path("accounts/passkey/options", passkeys.begin_signing_in, name="begin_passkey_sign_in"),
    path("accounts/code/", login.ask_for_code, name="mfa_authenticate"),
    path("accounts/totp/", RedirectView.as_view(pattern_name="sign_ins"), name="mfa_index"),
    path("accounts/totp/on/", login.turn_on, name="mfa_activate_totp"),
    path("accounts/totp/off/", login.turn_off, name="mfa_deactivate_totp"),
    path("accounts/totp/codes/", login.show_codes, name="mfa_view_recovery_codes"),
    path("accounts/totp/codes/new/", login.renew_codes, name="mfa_generate_recovery_codes"),
    path("invitation/<uidb64>/<token>/", invitations.Invitation.as_view(), name="invitation"),
    path("setup/<token>", setup, name="setup"),
    path("translations.js", JavaScriptCatalog.as_view(packages=["chatapp.turns"]), name="translations"),
]
handler400 = operations.bad_request
handler403 = operations.forbidden
handler404 = operations.not_found
handler500 = operations.server_error
