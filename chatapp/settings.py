import sys
from pathlib import Path
from typing import Any

import django_stubs_ext
from django.http.request import split_domain_port

from chatapp import environment

django_stubs_ext.monkeypatch()

PACKAGE = Path(__file__).parent
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent  # a wheel carries them inside the package
DATA_DIR = environment.data_folder()
PUBLIC_URL = environment.public_url()
SERVED_AT = ""  # for links where there is no public address; `serve` sets it
HTTPS = PUBLIC_URL.startswith("https:")

SECRET_KEY = environment.secret_key(DATA_DIR)
DEBUG = False
LOOPBACK_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
ALLOWED_HOSTS = [*LOOPBACK_HOSTS, *filter(None, [split_domain_port(PUBLIC_URL.partition("://")[2])[0]])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
ROOT_URLCONF = "chatapp.urls"

INSTALLED_APPS = [
    "chatapp.operations",  # first, so that its commands take the place of Django's
    "chatapp.console",
    "chatapp.siem",
    "chatapp.review",
    "chatapp.usage",
    "chatapp.routines",
    "chatapp.turns",
    "chatapp.documents",
    "chatapp.conversations",
    "chatapp.calls",
    "chatapp.permissions",
    "chatapp.catalog",
    "chatapp.accounts",
    "chatapp.audit",
    "chatapp.webforms",
    "chatapp.common.apps.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.idp.oidc",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.usersessions",
]
MIDDLEWARE = [
    "chatapp.operations.serving.probes.answer_probes",
    "django.middleware.security.SecurityMiddleware",
    "chatapp.common.assets.serve_assets",
    "csp.middleware.CSPMiddleware",
    "chatapp.webforms.resending.ActOnce",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "chatapp.accounts.locale.localise",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "chatapp.operations.serving.request_bodies.answer_refusals",
    "allauth.account.middleware.AccountMiddleware",
    "chatapp.accounts.totp.hold_back",
    "chatapp.audit.changes.ActorMiddleware",
    "chatapp.console.troubles.warn_of_new_troubles",
    "chatapp.api.root.wrong_method",
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"  # so that a widget's template can be ours
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

SQLITE: dict[str, Any] = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": ":memory:" if environment.access is environment.Access.NONE else DATA_DIR / "countersign.sqlite3",
    "OPTIONS": {
        "transaction_mode": "IMMEDIATE",  # a deferred one that reads and then writes fails at once as "locked"
        "timeout": 30,
        # What is purged is overwritten. Below FULL, which a build may choose, a power cut can undo a call's start.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON; PRAGMA synchronous=FULL",
    },
}
if POSTGRESQL := environment.postgresql():
    # What is read under a lock must be current. Without this, Django takes whichever level the server has as default.
    POSTGRESQL["OPTIONS"]["isolation_level"] = 2  # psycopg's IsolationLevel.READ_COMMITTED
# Each thread keeps its connection.
DATABASES = {"default": (POSTGRESQL or SQLITE) | {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}
REDIS_URL = environment.redis_url()
METRICS_TOKEN = environment.variable("COUNTERSIGN_METRICS_TOKEN")
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# It holds the counts of failed sign-ins, which neither a restart nor a flood of other keys may clear.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
ACCOUNT_ADAPTER = "chatapp.accounts.sign_in.Adapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
# Besides allauth's own:
ACCOUNT_RATE_LIMITS = {"passkey_challenge": "30/m/ip", "client_registration": "30/m/ip", "client_sign_in": "30/m/key"}
ACCOUNT_SESSION_REMEMBER = True
SOCIALACCOUNT_ADAPTER = "chatapp.accounts.sso.oidc.Adapter"
IDP_OIDC_SCOPE_CHOICES = IDP_OIDC_DEFAULT_SCOPES = ["tools"]
IDP_OIDC_AUTH_METHODS = ["none"]
IDP_OIDC_ACCESS_TOKEN_EXPIRES_IN = 3600
IDP_OIDC_REFRESH_TOKEN_EXPIRES_IN = 30 * 24 * 3600
IDP_OIDC_AUTHORIZATION_CODE_EXPIRES_IN = 300  # a browser asks its user before it opens an editor
MFA_ADAPTER = "chatapp.accounts.totp.Adapter"
MFA_FORMS = {
    "activate_totp": "chatapp.accounts.totp_forms.ActivateForm",
    "generate_recovery_codes": "chatapp.accounts.totp_forms.RenewCodesForm",
}
MFA_TOTP_ISSUER = "Countersign"
MFA_TOTP_TOLERANCE = 1  # the code before and the code after, for a slow hand or clock
MFA_RECOVERY_CODES_SHOW_ONCE = True
MFA_REAUTHENTICATION_REQUIRED = False  # console/accounts/login.py asks for a recent sign-in instead
# Countersign does not speak TLS itself, so behind an https address there is at least one proxy.
ALLAUTH_TRUSTED_PROXY_COUNT = environment.proxy_count(default=1 if HTTPS else 0)

# Cookies are shared by all ports of a host, so Django's default names would clash with other apps on loopback.
SESSION_COOKIE_NAME = "countersign_session"
CSRF_COOKIE_NAME = "countersign_csrf"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = HTTPS
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if HTTPS else 0
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]  # HSTS for subdomains, which are not ours to bind
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'"],
        "connect-src": ["'self'"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}
# Holds the longest message even if each of its characters is escaped in JSON. `serve` refuses more before reading it.
DATA_UPLOAD_MAX_MEMORY_SIZE = 4 * 2**20
# Django's other handler would leave an upload readable in the temporary folder. `serve` lets few large ones in at once.
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.MemoryFileUploadHandler"]
FILE_UPLOAD_MAX_MEMORY_SIZE = 32 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000  # a user's page in the admin has five fields for each permission

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文"), ("pt-br", "Português (Brasil)")]
LOCALE_PATHS = [PACKAGE / "locale"]
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "chatapp.common.logs.JsonFormatter"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "cel": {"level": "ERROR"},  # its warnings can quote a call's arguments
        "chatapp": {"level": "WARNING" if sys.stderr.isatty() else "INFO"},  # a terminal is left for the set-up link
    },
}
