"""Runs a command, with a fresh server at LEVERET_URL."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from leveret.testing import Server

with TemporaryDirectory() as folder, Server(Path(folder)) as server:
    sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"LEVERET_URL": server.url}))
