"""What both sides are given."""

import secrets

QUEUE = "jobs"
BODY = secrets.token_urlsafe(768)  # 1 KiB of text, since Celery's arguments are JSON.
