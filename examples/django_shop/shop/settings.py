DEBUG = True
SECRET_KEY = "only-for-this-example"
ROOT_URLCONF = "shop.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
EMAIL_BACKEND = "django.core.mail.backends.console.EmailBackend"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}}

INSTALLED_APPS = [
    "kalends.contrib.django",
    "shop",
]
