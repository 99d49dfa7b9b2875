"""Turn a config into jobs.

A costly result lives in a folder named by a hash of all that it depends on: settings, source code,
and the names of its inputs. Whether a job must run is then only a question of whether its result
exists. An edit erases nothing, undoing it costs nothing, and arms and cells share what they can.
"""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from qview.arms import ARMS
from qview.config import check
from qview.job import Job
from qview.planning import demands
from qview.planning.contents import contents_of
from qview.planning.demands import Demand
from qview.planning.digests import own_code_digest, short_hash, stage_digest

RESOURCES = "resources"
FOLDERS = {"prepare": "data", "pretrain": "circuits", "lay_out_views": "views", "train": "runs"}


def _dump(section: Any, *without: str) -> dict[str, Any]:
    return section.model_dump(mode="json", exclude=set(without))


class Plan:
    def __init__(self, config: Mapping[str, Any]) -> None:
        cells = check(config)
        self.study = cells[0].study
        self.root = f"results/{self.study.study}"
        self.jobs: dict[str, Job] = {}
        """By the path of their result."""
        self.demands: dict[str, Demand] = {}
        self.disk_bytes: dict[str, int] = {}
        described = []
        for cell in cells:
            data = self._data(cell.study)
            runs = [
                (arm, seed, self._run(cell.study, data, arm, seed))
                for seed in self.study.seeds
                for arm in self.study.arms
            ]
            described.append(
                {
                    "values": cell.values,
                    "config": _dump(cell.study, "sweep", "interim", "report", "resources", "seeds", "arms"),
                    "runs": [{"arm": arm, "seed": seed, "run": job.name} for arm, seed, job in runs],
                }
            )
        self._summaries(described)

    def results(self, stage: str) -> list[str]:
        return [result for result, job in self.jobs.items() if job.stage == stage]

    def reported_runs(self) -> list[str]:
        return [result for result in self.results("train") if not self.study.interim or Path(result).exists()]

    def _add(self, job: Job, demand: Demand, disk_bytes: int = 0) -> Job:
        job = replace(
            job, options={"root": self.root, "threads": demand.threads, "gpu": demand.gpu} | job.options
        )
        self.jobs[job.result], self.demands[job.result], self.disk_bytes[job.result] = job, demand, disk_bytes
        return job

    def _folder(self, stage: str, label: str, settings: dict[str, Any]) -> str:
        return f"{self.root}/{FOLDERS[stage]}/{label}-{short_hash(settings)}"

    def _data(self, study: Any) -> Job:
        downloads = study.data.downloads()
        for download in downloads:
            options = {"result": download.result}
            self._add(Job("fetch", RESOURCES, asdict(download), options), Demand(), download.size)
        checksums = {download.name: download.checksum for download in downloads}
        settings = {
            "kind": study.kind,
            "data": _dump(study.data, "path"),
            "problem": study.data.problem(),
            "unit": study.data.unit(),
            "downloads": checksums,
            "contents": contents_of(_dump(study.data)).key,
            "code": stage_digest("prepare"),
        }
        needs = [f"{RESOURCES}/{download.result}" for download in downloads]
        options = {"downloads": needs, "path": study.data.model_dump()["path"]}
        job = Job("prepare", self._folder("prepare", study.data.source, settings), settings, options, needs)
        return self._add(job, demands.prepare(study), demands.split_size(study) * study.sample_bytes())

    def _blueprint(self, study: Any, seed: int) -> dict[str, Any]:
        """All that it takes to build the circuit at its initial parameters."""
        arguments = _dump(study.circuit, "pretraining", "per_seed") | {"seed": seed}
        return {
            "arguments": arguments,
            "code": [stage_digest("circuit"), own_code_digest(study.circuit.function)],
        }

    def _circuit(self, study: Any, data: Job, seed: int, trained: bool) -> Job:
        settings = {
            "data": data.name,
            "circuit": self._blueprint(study, study.circuit.seed + seed * study.circuit.per_seed),
            "pretraining": _dump(study.circuit.pretraining) if trained else None,
            "code": stage_digest("pretrain"),
        }
        folder = self._folder("pretrain", "trained" if trained else "untrained", settings)
        options = {"checkpoint_seconds": study.resources.checkpoint_seconds}
        return self._add(Job("pretrain", folder, settings, options, [data.result]), demands.pretrain(study))

    def _shards(self, study: Any, data: Job, circuit: Job) -> list[Job]:
        settings = {
            "data": data.name,
            "circuit": circuit.name,
            "engine": study.views.engine,
            "code": stage_digest("fisher"),
        }
        folder = self._folder("lay_out_views", circuit.name.split("-")[0], settings)
        count = study.views.shards
        layout = Job("lay_out_views", folder, settings, {"shards": count}, [data.result, circuit.result])
        self._add(layout, Demand(), demands.split_size(study) * demands.view_bytes(study))
        parts = [
            {"shard": shard, "shards": count, "result": f"shard-{shard}-of-{count}.json"}
            for shard in range(count)
        ]
        return [
            self._add(Job("fisher", folder, settings, part, [layout.result]), demands.fisher(study))
            for part in parts
        ]

    def _run(self, study: Any, data: Job, arm: str, seed: int) -> Job:
        settings = {
            "arm": arm,
            "seed": seed,
            "data": data.name,
            "model": study.model_of(arm),
            "training": _dump(study.training) | {"shuffle_window": study.shuffle_window()},
            "code": [stage_digest("train"), own_code_digest(study.model_of(arm).get("backbone"))],
        }
        options = _dump(study.resources)
        needs = [data.result]
        view = ARMS[arm].view
        if view:
            settings["fusion"] = study.fusion
            options["views_on_gpu"] = study.views.device == "cuda"
        if view == "inputs":
            settings["blueprint"] = self._blueprint(study, 0)
        elif view:
            circuit = self._circuit(study, data, seed, trained=view == "trained")
            settings |= {
                "circuit": circuit.name,
                "engine": study.views.engine,
                "view_code": stage_digest("fisher"),
            }
            needs.append(circuit.result)
            if study.views.store and not ARMS[arm].joint:
                shards = self._shards(study, data, circuit)
                options["views"] = shards[0].name
                needs += [shard.result for shard in shards]
        job = Job("train", self._folder("train", f"{arm}-seed{seed}", settings), settings, options, needs)
        return self._add(
            job, demands.train(study, "views" in options), 50_000_000 + 30 * demands.split_size(study, "test")
        )

    def _summaries(self, cells: list[dict[str, Any]]) -> None:
        """These have fixed paths, so the hash goes into the name of a stamp beside them."""
        study = self.study
        runs = self.reported_runs()
        demand = demands.summarise(study, len(runs))

        def add(stage: str, folder: str, settings: dict[str, Any], needs: list[str], **options: Any) -> Job:
            options["result"] = f".{stage}-{short_hash(settings)}.json"
            return self._add(Job(stage, f"{self.root}/{folder}", settings, options, needs), demand)

        settings = {
            "cells": [{"values": cell["values"], "runs": cell["runs"]} for cell in cells],
            "finished": sorted(Path(result).parent.name for result in runs),
            "arms": study.arms,
            "problem": study.data.problem(),
            "metric": study.metric(),
            "unit": study.data.unit(),
            "margin": study.compare.margin,
            "code": stage_digest("compare"),
        }
        tables = add("compare", "tables", settings, runs)
        report = {
            "tables": tables.options["result"],
            "report": _dump(study.report),
            "code": stage_digest("report"),
        }
        config = _dump(study, "interim") | {"sweep": dict(sorted(study.sweep.items()))}
        views = [self.jobs[result].name for result in self.results("lay_out_views")]
        page = add(
            "report",
            "report",
            report,
            [tables.result],
            config=config,
            cells=cells,
            compare=settings,
            views=views,
        )
        add("check", "report", report, [page.result])

    def disk_notice(self) -> str:
        total = sum(self.disk_bytes.values())
        to_come = sum(size for result, size in self.disk_bytes.items() if not Path(result).exists())
        return (
            f"This study needs about {total / 1e9:,.1f} GB of disk; {to_come / 1e9:,.1f} GB is still to "
            "write."
        )
