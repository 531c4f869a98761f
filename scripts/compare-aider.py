"""Run Aider on a suite of `muster eval`, and print a line of JSON for each task.

Usage: compare-aider.py SUITE BASE_URL MODEL [TASK...]

It needs aider-chat and PyYAML in this Python, and an OpenAI-compatible server that reports usage.
Aider gets every file of a task, and the task's verify command as its test. It runs without a sandbox.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import yaml

# A reply that repeats itself would otherwise fill the window.
MAX_REPLY_TOKENS = 1500
WINDOW = 16384
# Aider can go on for an hour on a CPU with a task that it does not solve. What it has by then is judged.
TASK_SECONDS = 900
CHECK_SECONDS = 300


def start_project(task_dir: Path, task: dict[str, Any], project: Path) -> list[str]:
    """Make a repository of the task's fixture, and return its files."""
    shutil.copytree(task_dir / task["fixture"], project)
    files = sorted(str(p.relative_to(project)) for p in project.rglob("*") if p.is_file())
    git = ["git", "-c", "user.name=eval", "-c", "user.email=eval@example.com"]
    for args in (["init"], ["add", "--all"], ["commit", "--message", "Start"]):
        subprocess.run(git + args, cwd=project, check=True, capture_output=True)
    return files


def run_aider(task: dict[str, Any], files: list[str], home: Path, base_url: str, model: str) -> None:
    name = f"openai/{model}"
    settings = [{"name": name, "edit_format": "whole", "extra_params": {"max_tokens": MAX_REPLY_TOKENS}}]
    (home / "models.yml").write_text(yaml.safe_dump(settings))
    # Given these, Aider does not look the model up on the web.
    facts = {"max_input_tokens": WINDOW, "litellm_provider": "openai", "mode": "chat"}
    (home / "facts.json").write_text(json.dumps({name: facts}))
    command = [sys.executable, "-m", "aider", "--model", name, "--openai-api-base", base_url]
    command += ["--openai-api-key", "none", "--model-settings-file", str(home / "models.yml")]
    command += ["--model-metadata-file", str(home / "facts.json")]
    command += ["--analytics-log", str(home / "usage.jsonl"), "--no-analytics", "--no-check-update"]
    command += ["--yes-always", "--no-stream", "--no-auto-commits", "--no-gitignore", "--no-detect-urls"]
    command += ["--no-show-model-warnings", "--no-show-release-notes", "--timeout", str(TASK_SECONDS)]
    command += ["--message", task["prompt"]]
    if task.get("verify"):
        command += ["--test-cmd", task["verify"], "--auto-test"]
    env = os.environ | {"HOME": str(home), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    command += files
    with contextlib.suppress(subprocess.TimeoutExpired):
        subprocess.run(command, cwd=home / "project", env=env, stdout=sys.stderr, stdin=subprocess.DEVNULL, timeout=TASK_SECONDS, check=False)


def usage(log: Path) -> dict[str, int]:
    events = [json.loads(line) for line in log.read_text().splitlines()]
    sent = [event["properties"] for event in events if event["event"] == "message_send"]
    return {
        "requests": len(sent),
        "input_tokens": sum(s["prompt_tokens"] for s in sent),
        "output_tokens": sum(s["completion_tokens"] for s in sent),
    }


def passes(task_dir: Path, task: dict[str, Any], project: Path) -> bool:
    check = task["check"] if isinstance(task["check"], dict) else {"command": task["check"]}
    if "files" in check:
        shutil.copytree(task_dir / check["files"], project, dirs_exist_ok=True)
    try:
        done = subprocess.run(check["command"], shell=True, cwd=project, capture_output=True, timeout=CHECK_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return False
    return done.returncode == 0


def try_task(task_dir: Path, base_url: str, model: str) -> dict[str, Any]:
    task = yaml.safe_load((task_dir / "task.yaml").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        files = start_project(task_dir, task, home / "project")
        began = time.monotonic()
        run_aider(task, files, home, base_url, model)
        seconds = round(time.monotonic() - began)
        passed = passes(task_dir, task, home / "project")
        return {"task": task_dir.name, "tags": task["tags"], "passed": passed, "seconds": seconds} | usage(home / "usage.jsonl")


def main(suite: str, base_url: str, model: str, *names: str) -> None:
    for task_file in sorted(Path(suite).resolve().glob("*/task.yaml")):
        if not names or task_file.parent.name in names:
            print(json.dumps(try_task(task_file.parent, base_url, model)), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
