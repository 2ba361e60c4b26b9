"""The cluster's code, which only the Celery worker imports."""

import os
import time

from celery import Celery
from redis import Redis

URL = os.environ["REDIS_URL"]
celery_app = Celery("shop", broker=URL, backend=URL)
redis = Redis.from_url(URL)


@celery_app.task(name="shop.job", bind=True)
def job(self, name, **values):
    queue = self.request.delivery_info["routing_key"]
    redis.rpush(f"calls:{name}", f"{self.request.id} {queue} {values!r}")
    while redis.exists(f"hold:{name}"):
        time.sleep(0.02)
    if redis.exists(f"break:{name}"):
        raise ValueError("out of paper")
