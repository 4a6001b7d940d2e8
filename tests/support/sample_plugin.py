"""A plugin that adds one of everything."""

from dataclasses import dataclass

from fairtrial import Guard, Plugin

plugin = Plugin()


@dataclass
class Rule:
    word: str


RULE = Rule("rm")


@plugin.guard("no-rm")
class NoRemoving(Guard):
    def before_call(self, call):
        if call.text("command").startswith(RULE.word):
            return self.fire("Do not remove files.")
        return None


@plugin.strategy("polite")
class Polite(Guard):
    def on_request(self):
        return "Please."


plugin.variant("lean", "baseline+no-rm", prompt="Be terse.")


@plugin.metric("patch-bytes")
def patch_bytes(row, artifacts):
    return len(artifacts.patch)


@plugin.grader("picky")
def picky(trace):
    return 1 / len([event for event in trace if event["kind"] == "tool"])


def multiplies_by(factor):
    def check(workspace):
        from scale import scale

        return scale(3) == 3 * factor or f"scale(3) is {scale(3)},\nnot {3 * factor}"

    return check


TASKS = [
    {
        "name": f"times-{factor}",
        "task": f"Make scale.py multiply by {factor}.",
        "files": {"scale.py": "def scale(x):\n    return x\n"},
        "solution": {"scale.py": f"def scale(x):\n    return x * {factor}\n"},
        "check": multiplies_by(factor),
    }
    for factor in (2, 5)
]
