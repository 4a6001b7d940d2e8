from fairtrial.runner.store.folder import RunFolder


def outcomes(path):
    """Every row that was ever written, so that one recorded twice shows."""
    return sorted((*row.key, row.outcome, row.steps) for row in RunFolder(path).history())
