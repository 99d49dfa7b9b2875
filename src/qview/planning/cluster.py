"""What jobs on a cluster need besides the plan."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ConfigDict

from qview.config import validated
from qview.config.common import Section
from qview.errors import QviewError

_VARIABLE = "QVIEW_STARTED_WITH"


class Site(Section):
    """slurm/site.yaml. An empty value leaves the choice to the cluster."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    account: str | None = None
    partition: str | None = None
    gpu_partition: str | None = None

    @classmethod
    def read(cls, path: Path) -> "Site":
        try:
            return validated(cls, yaml.safe_load(path.read_bytes()) if path.exists() else {})
        except (QviewError, yaml.YAMLError) as error:
            raise QviewError(f"{path}: {error}") from None

    def partition_for(self, gpus: int) -> str | None:
        return (gpus and self.gpu_partition) or self.partition


def remember(config: Mapping[str, Any]) -> None:
    """A queued job reads the Snakefile again when it starts, and the config may have been edited by then."""
    os.environ[_VARIABLE] = json.dumps(config, default=str)


def recall() -> dict[str, Any]:
    return json.loads(os.environ[_VARIABLE])
