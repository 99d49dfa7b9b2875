"""Download a public dataset into resources/, where all studies find it."""

from pathlib import Path

from qview.download import download
from qview.job import Job


def fetch(job: Job) -> None:
    download(job.settings["origin"], job.settings["checksum"], Path(job.result))
