"""`fairtrial cases ...`."""

import typer

from fairtrial.runner.cli.cases import authoring, progress, repository, reviewing, sizing

command = typer.Typer(
    no_args_is_help=True,
    help="Build your own suite: size it, write and screen cases, calibrate judges, mine tasks."
    "\n\nExample: fairtrial cases init --example && fairtrial cases status",
)
for _subcommand in (
    sizing.init,
    sizing.allocate,
    sizing.candidates,
    authoring.draft,
    authoring.confirm,
    authoring.validate,
    authoring.screen,
    reviewing.review,
    authoring.calibrate,
    progress.status,
    progress.log,
    progress.checkpoint,
    progress.activity,
    progress.skill,
    repository.capture,
    repository.mine,
):
    command.command()(_subcommand)
