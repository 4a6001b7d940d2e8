"""Writes results as Harbor and Inspect do."""

import json
from pathlib import Path

AGENT = {"name": "terminus-2", "import_path": None, "model_name": "acme/big", "kwargs": {}}


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=4))
    return path


def harbor_trial(task, reward=1, error=None, agent=AGENT, message="", **more):
    rewards = reward if isinstance(reward, dict) else {"reward": reward}
    usage = {"n_input_tokens": 100, "n_cache_tokens": 40, "n_output_tokens": 10, "cost_usd": 0.5}
    return {
        "task_name": f"org/{task}",
        "task_checksum": task,
        "config": {"task": {"path": f"tasks/{task}", "name": None}, "agent": agent},
        "agent_info": {"name": agent["name"], "version": "2", "model_info": None},
        "agent_result": usage,
        "verifier_result": None if reward is None else {"rewards": rewards},
        "exception_info": error and {"exception_type": error, "exception_message": message},
        "started_at": "2026-05-01T10:00:00Z",
    } | more


def harbor_job(folder, trials, running=(), waiting=(), finished=True, **config):
    """`running` trials have a folder and no result. `waiting` ones are only in the lock."""
    planned = [*trials, *running, *waiting]
    for number, trial in enumerate([*trials, *running]):
        name = f"trial__{number}"
        save(folder / name / "config.json", trial["config"] | {"trial_name": name})
        if number < len(trials):
            save(folder / name / "result.json", trial | {"trial_name": name})
    agents = [trial["config"]["agent"] for trial in planned]
    locks = [
        {
            "task": trial["config"]["task"] | {"name": trial["task_checksum"]},
            "agent": {key: value for key, value in agent.items() if value is not None},
        }
        for trial, agent in zip(planned, agents, strict=True)
    ]
    distinct = list({json.dumps(agent): agent for agent in agents}.values())
    save(folder / "config.json", {"job_name": folder.name, "agents": distinct} | config)
    save(folder / "lock.json", {"trials": locks})
    end = "2026-05-01T11:00:00" if finished else None
    save(folder / "result.json", {"n_total_trials": len(planned), "finished_at": end})
    return folder


def write_two_jobs():
    for name, passes in {"before": 2, "after": 11}.items():
        trials = [harbor_trial(f"t{number}", int(number < passes)) for number in range(12)]
        harbor_job(Path("jobs", name), trials)


def inspect_sample(name, value="C", epoch=1, **more):
    usage = {"input_tokens": 60, "output_tokens": 10, "total_tokens": 110}
    return {
        "id": name,
        "epoch": epoch,
        "input": f"Question {name}",
        "scores": {} if value is None else {"match": {"value": value}},
        "model_usage": {"acme/big": usage | {"input_tokens_cache_read": 40, "total_cost": 0.5}},
    } | more


def inspect_header(ids, epochs=1, status="success", **more):
    specification = {"run_id": "r", "task": "evals/quiz", "task_id": "q", "model": "acme/big"}
    specification |= {"dataset": {"sample_ids": ids}, "config": {"epochs": epochs}}
    return {"version": 2, "status": status, "eval": specification | more}
