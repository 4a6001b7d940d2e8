import typer

import fairtrial
from fairtrial.runner.cli.options import Given, with_options
from fairtrial.runner.cli.terminal import say


@with_options("cache_dir", "model", "base_url")
def command(options: Given) -> None:
    """Say what works on this machine, and what to install. With --model, try that model.

    Example: fairtrial doctor
    """
    checks = fairtrial.doctor(**options)
    for check in checks:
        state = (
            "ok"
            if check.ok
            else ("FAILED" if options.get("model") else "MISSING")
            if check.essential
            else "no"
        )
        say(f"{state:8}{check.name}: {check.detail}")
    raise typer.Exit(1 if any(check.essential and not check.ok for check in checks) else 0)
