"""Usage: conda_create.py PREFIX SPEC...   Makes an environment from conda-forge."""

import asyncio
import os
import sys
import tempfile

from rattler import Channel, ChannelConfig, Gateway, VirtualPackage, install, solve


async def create(prefix: str, specs: list[str]) -> None:
    alias = os.environ.get("CONDA_CHANNEL_ALIAS")
    channel = Channel("conda-forge", ChannelConfig(alias) if alias else None)
    with tempfile.TemporaryDirectory() as cache:
        gateway = Gateway(cache_dir=cache)
        packages = await solve([channel], specs, gateway, virtual_packages=VirtualPackage.detect())
        await install(packages, prefix, cache_dir=cache, show_progress=False)


asyncio.run(create(sys.argv[1], sys.argv[2:]))
# The library's worker threads can crash an interpreter that is shutting down.
os._exit(0)
