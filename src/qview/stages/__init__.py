"""The stages of a study. Each is a function from a `Job` to the facts that its result file records."""

import errno
import logging
import platform
import sys
import time
from importlib import import_module, metadata
from pathlib import Path

from qview.errors import QviewError
from qview.files import write_json
from qview.job import Job
from qview.progress import log

_MODULES = {"lay_out_views": "fisher", "check": "report"}
_LIBRARIES = (
    "qview",
    "torch",
    "torch_geometric",
    "numba",
    "numpy",
    "scipy",
    "rdkit",
    "pennylane",
    "zarr",
    "snakemake",
)


def run(job: Job) -> None:
    started = time.monotonic()
    if job.stage != "fetch":
        job.path.mkdir(parents=True, exist_ok=True)
    if "result" not in job.options:
        write_json(job.path / "settings.json", job.settings)
    else:
        # Files at fixed paths are about to change, so no stamp may vouch for them any longer.
        for stamp in job.path.glob(".*-*.json" if job.stage in ("compare", "report") else ".check-*.json"):
            stamp.unlink()
    facts = getattr(import_module(f"qview.stages.{_MODULES.get(job.stage, job.stage)}"), job.stage)(job)
    if facts is not None:
        versions = {"python": platform.python_version()} | {
            name: metadata.version(name) for name in _LIBRARIES
        }
        write_json(Path(job.result), {"seconds": time.monotonic() - started, "versions": versions} | facts)


def main(job: Job, log_file: Path) -> None:
    """Run a job, logging to the console and a file. A cause that the user can mend takes one line."""
    log_file.parent.mkdir(parents=True, exist_ok=True)
    for handler in (logging.StreamHandler(), logging.FileHandler(log_file, encoding="utf-8")):
        handler.setFormatter(
            logging.Formatter(f"%(asctime)s {job.stage} {job.name}: %(message)s", "%H:%M:%S")
        )
        log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = logging.raiseExceptions = False
    try:
        log.info("started")
        run(job)
        log.info("done")
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            log.error(
                f"ERROR: The disk that holds {job.folder} is full. Free some space and run again; "
                "finished work is kept."
            )
        else:
            log.error(f"ERROR: {error}", exc_info=not isinstance(error, QviewError))
        sys.exit(1)
