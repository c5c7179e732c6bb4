"""A lending library on Django. libpq finds the server by its PG variables."""

SECRET_KEY = "only for tests"
TIME_ZONE = "Europe/Paris"
ROOT_URLCONF = "library.urls"
STATIC_URL = "static/"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # the quickest

DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres"}}

CONTRIB = ["admin", "auth", "contenttypes", "messages", "postgres", "sessions", "sites"]
INSTALLED_APPS = ["library", *(f"django.contrib.{app}" for app in CONTRIB)]

MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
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
