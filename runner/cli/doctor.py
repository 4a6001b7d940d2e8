import typer

from fairtrial.runner.cli.options import with_settings
from fairtrial.runner.cli.terminal import say
from fairtrial.runner.config.options import Settings


@with_settings("cache_dir")
def command(settings: Settings) -> None:
    """Say what works on this machine, and what to install.

    Example: fairtrial doctor
    """
    from fairtrial.runner.commands.doctor import examine

    checks = list(examine(settings))
    for check in checks:
        state = "ok" if check.ok else "MISSING" if check.essential else "no"
        say(f"{state:8}{check.name}: {check.detail}")
    raise typer.Exit(1 if any(check.essential and not check.ok for check in checks) else 0)
