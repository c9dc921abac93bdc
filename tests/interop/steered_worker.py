"""The example worker, with a handler that prints its job and reads the outcome from its input."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "examples"))

import worker


def handle(job):
    print(job.payload.decode(), flush=True)
    if input() != "done":
        raise RuntimeError("the job failed")


worker.handle, worker.KEEP_ALIVE = handle, int(sys.argv[1])
worker.main()
