"""The workload as a harbor agent, with no model."""

from harbor.agents.nop import NopAgent
from workload import COMMANDS


class Scripted(NopAgent):
    async def run(self, instruction, environment, context):
        for command in COMMANDS:
            await environment.exec(command, cwd="/testbed")
