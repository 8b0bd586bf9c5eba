"""bench SYSTEM PHASE URL COUNT CONCURRENCY PREFETCH: prints the seconds that it took."""

import importlib
import sys

system, phase, url, *numbers = sys.argv[1:]
count, concurrency, prefetch = map(int, numbers)
modules = {"leveret": "with_threads", "leveret-asyncio": "with_asyncio", "peer": "with_celery"}
module = importlib.import_module(modules[system])
if phase == "work":
    print(module.work(url, count, concurrency, prefetch))
else:
    print(module.enqueue(url, count))
