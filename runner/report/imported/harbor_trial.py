"""One trial of a Harbor job: its files, its verdict, and whose fault its error was."""

import re
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import Field

from fairtrial.runner.report.imported.events import atif_events, is_within
from fairtrial.runner.report.imported.results import (
    Amount,
    Count,
    Fields,
    Foreign,
    Name,
    brief,
    excluded,
    is_usable,
    known_sum,
    scored,
)
from fairtrial.runner.store.rows import Artifacts

_MAX_LOG_BYTES = 16 * 2**20
# The exceptions after which Harbor 0.26 voids a reward, by what failed.
_VOIDING = {
    "sandbox": """EnvironmentStartTimeoutError SandboxBuildFailedError AgentSetupTimeoutError
        HealthcheckError SSHAccessError GKEExecStreamClosedError GKEPodNotFoundError
        RuntimeRequestError AddTestsDirError DownloadVerifierDirError VercelScopeError
        ServiceOperationsUnsupportedError""",
    "memory": "SandboxLikelyOutOfMemoryError MemoryLimitExceededError",
    "model": """ApiError ApiRateLimitError ApiInternalServerError ApiOverloadedError
        ApiConnectionClosedError ApiResponseStalledError UnknownApiError NetworkConnectionError
        ApiConnectionError ApiUsageLimitError RateLimitError InternalServerError
        ServiceUnavailableError APIConnectionError APIError Timeout BadRequestError
        UnsupportedModelParametersError UnprocessableEntityError UnsupportedParamsError
        APIResponseValidationError BudgetExceededError AgentAuthenticationError ModelNotFoundError
        ApiProviderResourceNotFoundError AuthenticationError PermissionDeniedError NotFoundError""",
    "grading": """VerifierTimeoutError RewardFileNotFoundError RewardFileEmptyError
        VerifierOutputParseError""",
    "harness": "DspyImportError MissingExtraError RegradeError CancelledError",
}
_STAGES = {name: stage for stage, names in _VOIDING.items() for name in names.split()}
# The agent's own exceptions, and the ending that each stands for.
_STOPS = {
    "AgentTimeoutError": "time",
    "NonZeroAgentExitCodeError": "error",
    "ContextWindowExceededError": "context",
    "ContextLengthExceededError": "context",
    "OutputTokenExceededError": "tokens",
    "OutputLengthExceededError": "tokens",
    "AgentSafetyRefusalError": "refusal",
    "ContentPolicyViolationError": "refusal",
}
# Older releases report a provider's refusal as the agent's exit status, with what it printed.
_PROVIDER_REFUSED = re.compile(
    r"rate_limit_error|overloaded_error|authentication_error|insufficient_quota|invalid_api_key"
    r"|Credit balance is too low|exceeded your current quota|API Error: (?:401|429|5\d\d)"
    r"|litellm\.(?:RateLimit|Authentication|ServiceUnavailable|APIConnection)Error"
)


class HarborTaskId(Foreign):
    name: str | None = None
    path: str | None = None
    source: str | None = None


class HarborPlan(Foreign):
    """A trial's `config.json`, or its entry in the job's `lock.json`."""

    task: HarborTaskId = Field(default_factory=HarborTaskId)
    agent: dict[str, Any] = Field(default_factory=dict)


class HarborModel(Foreign):
    name: str | None = None


class HarborAgent(Foreign):
    name: Name
    version: str | None = None
    model_info: HarborModel | None = None


class HarborUsage(Foreign):
    n_input_tokens: Count | None = None
    n_cache_tokens: Count | None = None
    n_output_tokens: Count | None = None
    cost_usd: Amount | None = None


class HarborRewards(Foreign):
    rewards: dict[str, float | None] | None = None


class HarborPolicy(Foreign):
    has_valid_reward: bool | None = None


class HarborException(Foreign):
    exception_type: str
    exception_message: str = ""
    policy: HarborPolicy | None = None

    @property
    def voids_reward(self) -> bool:
        if self.policy and self.policy.has_valid_reward is not None:
            return not self.policy.has_valid_reward
        return self.exception_type in _STAGES

    def __str__(self) -> str:
        return f"{self.exception_type}: {self.exception_message}".removesuffix(": ")


class HarborTiming(Foreign):
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def seconds(self) -> float | None:
        if self.started_at and self.finished_at:
            return round(max(0, self.finished_at.timestamp() - self.started_at.timestamp()), 3)
        return None


class HarborStep(Foreign):
    step_name: str = ""
    agent_result: HarborUsage | None = None
    exception_info: HarborException | None = None
    agent_execution: HarborTiming | None = None


class HarborTrial(HarborStep):
    task_name: Name
    task_checksum: str | None = None
    source: str | None = None
    config: HarborPlan = Field(default_factory=HarborPlan)
    agent_info: HarborAgent
    verifier_result: HarborRewards | None = None
    started_at: datetime | None = None
    step_results: list[HarborStep] | None = None


def trial_fields(trial: HarborTrial) -> Fields:
    parts = [trial, *(trial.step_results or ())]
    counted = parts[:1] if trial.agent_result else parts
    usages = [part.agent_result for part in counted if part.agent_result]
    prompt = known_sum([usage.n_input_tokens for usage in usages])
    tokens = known_sum([prompt, *[usage.n_output_tokens for usage in usages]])
    errors = [part.exception_info for part in parts if part.exception_info]
    return {
        "tokens": tokens,
        "prompt_tokens": prompt,
        "cached_tokens": known_sum([usage.n_cache_tokens for usage in usages]),
        "cost": known_sum([usage.cost_usd for usage in usages]),
        "seconds": known_sum([p.agent_execution.seconds for p in parts if p.agent_execution]),
        "task_hash": trial.task_checksum and f"harbor:{trial.task_checksum}",
        **_verdict(trial, errors, tokens),
    }


def _verdict(trial: HarborTrial, errors: list[HarborException], tokens: int | None) -> Fields:
    for error in errors:
        if error.voids_reward:
            stage = _STAGES.get(error.exception_type, "harness")
            # The agent's own work may have hung the tests or used up the memory.
            scope = "patch" if stage in ("grading", "memory") else "session"
            return excluded(stage, str(error), scope)
    first = errors[0] if errors else None
    stop = _STOPS.get(first.exception_type, "error") if first else "finished"
    given = (trial.verifier_result.rewards if trial.verifier_result else None) or {}
    rewards = {key: each for key, each in given.items() if each is not None and is_usable(each)}
    if "reward" not in rewards and (not rewards or len(rewards) < len(given)):
        if first and first.exception_type not in _STOPS:
            return excluded("harness", str(first))
        # Harbor keeps only the first exception, which hides whatever then broke the grading.
        reason = f"it has no reward, after {first}" if first else "it has no reward"
        return excluded("grading", reason, "patch" if first else "session")
    score = rewards["reward"] if "reward" in rewards else fmean(rewards.values())
    if first and stop == "error" and score < 1:
        if refusal := _PROVIDER_REFUSED.search(first.exception_message):
            return excluded("model", f"the agent ended on its provider's error: {refusal[0]}")
        if tokens == 0:
            return excluded("model", f"the agent never reached its model: {first}")
    rewards.pop("reward", None)
    reason_given = brief(str(first)) if first else None
    return scored(score) | {"stop": stop, "reason": reason_given, "metrics": rewards or None}


def trial_artifacts(folder: Path, steps: list[str]) -> Artifacts:
    places = [folder, *(folder / "steps" / name for name in steps)]
    trace, log = [], b""
    for place in places:
        # An agent that Harbor does not know may hand its trajectory over as an artifact.
        kept = (place / part / "trajectory.json" for part in ("agent", "artifacts"))
        if trajectory := next(filter(Path.is_file, kept), None):
            trace += list(atif_events(trajectory, folder))
        for name in ("verifier/test-stdout.txt", "verifier/test-stderr.txt", "exception.txt"):
            if is_within(place / name, folder):
                with (place / name).open("rb") as file:
                    log += file.read(_MAX_LOG_BYTES)
    return Artifacts(trace=tuple(trace), test_log=log)
