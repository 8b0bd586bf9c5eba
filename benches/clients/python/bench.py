"""bench SYSTEM PHASE URL COUNT: prints the seconds that it took."""

import importlib
import sys

system, phase, url, count = sys.argv[1:]
modules = {"leveret": "with_threads", "leveret-asyncio": "with_asyncio", "peer": "with_celery"}
print(getattr(importlib.import_module(modules[system]), phase)(url, int(count)))
