"""The `qview` command. Studies themselves are run by Snakemake."""

import argparse
import logging
import shutil
import sys
from pathlib import Path

import yaml

from qview import housekeeping
from qview.errors import QviewError
from qview.files import atomic
from qview.progress import log


def _init(arguments: argparse.Namespace) -> None:
    housekeeping.init(arguments.folder)
    print(
        f"Wrote a study to {arguments.folder}. Edit config/config.yaml there, then run `snakemake "
        "--cores all`."
    )


def _inspect(arguments: argparse.Namespace) -> None:
    print(yaml.safe_dump(housekeeping.describe(arguments.path), sort_keys=False, allow_unicode=True), end="")


def _clean(arguments: argparse.Namespace) -> None:
    folders = housekeeping.superseded(arguments.configfile)
    for folder, size in folders.items():
        print(f"{size / 1e6:10,.1f} MB  {folder}")
        if arguments.delete:
            for result in folder.glob("*.json"):  # first, so that half a folder never counts as done
                result.unlink()
            shutil.rmtree(folder)
    print(
        f"{len(folders)} superseded folders"
        + (" were deleted." if arguments.delete else ". Add --delete to delete them.")
    )


def _export(arguments: argparse.Namespace) -> None:
    with atomic(arguments.output) as scratch:
        count = housekeeping.export(arguments.configfile, scratch)
    print(
        f"Wrote {count} runs and their data to {arguments.output}. Train them with `python -m qview.offline`."
    )


def _apply(arguments: argparse.Namespace) -> None:
    output = arguments.output
    from qview import results
    from qview.spreadsheet import write_csv

    skipped: list[tuple[str, str]] | None = [] if arguments.skip_bad_records else None
    if arguments.command == "views":
        with atomic(output) as scratch:
            count = results.write_views(arguments.study, arguments.file, scratch, skipped)
    else:
        table = results.predict(arguments.study, arguments.file, arguments.arm, skipped)
        count = table["id"].nunique()
        if output.suffix == ".parquet":
            with atomic(output) as scratch:
                table.to_parquet(scratch, index=False)
        else:
            write_csv(table, output)
    for name, reason in dict.fromkeys(skipped or ()):
        log.warning(f"skipped {name}: {reason}")
    print(f"Wrote {count:,} samples to {output}.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="qview", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="write a working study folder")
    init.add_argument("folder", type=Path)
    init.set_defaults(run=_init)
    for name, purpose, output in (
        ("predict", "apply a finished study to a new file", "a .csv or .parquet file"),
        ("views", "write a trained circuit's views of any file", "a Zarr store"),
    ):
        command = commands.add_parser(name, help=purpose)
        command.add_argument("study", type=Path, help="such as results/quickstart")
        command.add_argument("file", type=Path, help="molecules, jets or images, with or without labels")
        command.add_argument("-o", "--output", type=Path, required=True, help=output)
        command.add_argument(
            "--skip-bad-records", action="store_true", help="list unusable molecules and go on"
        )
        command.set_defaults(run=_apply)
    commands.choices["predict"].add_argument(
        "--arm", action="append", help="by default, every arm but shuffled"
    )
    inspect = commands.add_parser("inspect", help="describe a store or a study, and verify a store")
    inspect.add_argument("path", type=Path)
    inspect.set_defaults(run=_inspect)
    clean = commands.add_parser("clean", help="list or delete the results that a config no longer uses")
    clean.add_argument("--delete", action="store_true")
    clean.set_defaults(run=_clean)
    export = commands.add_parser("export", help="pack a prepared study for a bare, offline machine")
    export.add_argument("-o", "--output", type=Path, required=True, help="an .npz file")
    export.set_defaults(run=_export)
    for command in (clean, export):
        command.add_argument("--configfile", type=Path, default=Path("config/config.yaml"))
    return parser


def main(argv: list[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    try:
        if "output" in arguments and arguments.output.exists():
            raise QviewError(f"{arguments.output} exists. Choose another name, or remove it first.")
        arguments.run(arguments)
    except (QviewError, OSError, yaml.YAMLError) as error:
        sys.exit(f"qview: {error}")
