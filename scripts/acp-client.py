#!/usr/bin/env python3
"""Drive an agent with the official client of the Agent Client Protocol, and check what was said.

    acp-client.py drive STEPS COMMAND...  > transcript
    acp-client.py check SCHEMA            < transcript

STEPS is a JSON list, and each step is one of these:

    {"new": true}
    {"load": "SESSION"}
    {"prompt": "TEXT", "answer": "allow_once", "cancel_at": "TEXT"}

A prompt's permission requests get the option of the kind that "answer" names, and without one they
cancel the turn. So does the first update that holds the text of "cancel_at".

A transcript has one line for each message: {"from": "client" or "agent", "message": {...}}.
check prints a line for each message that does not fit SCHEMA, which is the protocol's schema.json.

It needs the packages agent-client-protocol and jsonschema.
"""

import asyncio
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import acp
from acp.connection import StreamDirection, StreamEvent
from acp.schema import AllowedOutcome, DeniedOutcome, PermissionOption, TextContentBlock
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

Json = dict[str, Any]

OTHER_SIDE = {"client": "agent", "agent": "client"}


class Editor:
    """Acts as the current step says."""

    def __init__(self) -> None:
        self.step: Json = {}

    def on_connect(self, agent: acp.Agent) -> None:
        self.agent = agent

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        if "cancel_at" in self.step and self.step["cancel_at"] in update.model_dump_json():
            del self.step["cancel_at"]
            await self.agent.cancel(session_id=session_id)

    async def request_permission(
        self, session_id: str, options: list[PermissionOption], **_: Any
    ) -> acp.RequestPermissionResponse:
        if "answer" not in self.step:
            await self.agent.cancel(session_id=session_id)
            return acp.RequestPermissionResponse(outcome=DeniedOutcome(outcome="cancelled"))
        chosen = next(option for option in options if option.kind == self.step["answer"])
        return acp.RequestPermissionResponse(outcome=AllowedOutcome(outcome="selected", option_id=chosen.option_id))


def record(event: StreamEvent) -> None:
    sender = "agent" if event.direction == StreamDirection.INCOMING else "client"
    print(json.dumps({"from": sender, "message": event.message}), flush=True)


async def drive(steps: list[Json], command: list[str]) -> int:
    """Take the steps, and return the agent's exit code."""
    editor = Editor()
    session = ""
    # The client has only the methods of the capabilities that it offers.
    client = cast(acp.Client, editor)
    async with acp.spawn_agent_process(
        client, *command, env=os.environ, observers=[record], transport_kwargs={"shutdown_timeout": 60}
    ) as (agent, process):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        for step in steps:
            editor.step = step
            if "new" in step:
                session = (await agent.new_session(cwd=os.getcwd())).session_id
            elif "load" in step:
                session = step["load"]
                await agent.load_session(cwd=os.getcwd(), session_id=session)
            else:
                await agent.prompt(session_id=session, prompt=[TextContentBlock(type="text", text=step["prompt"])])
    return await process.wait()


class Checker:
    """Checks each message by its method. The schema's top level would take anything as an extension."""

    def __init__(self, schema: Json) -> None:
        self.definitions: Json = schema["$defs"]
        # The methods of the requests that have no response yet, by sender and id.
        self.waiting: dict[tuple[str, Any], str] = {}

    def faults(self, sender: str, message: Json) -> Iterator[str]:
        if message.get("jsonrpc") != "2.0":
            yield "it is not JSON-RPC 2.0"
        if "method" in message:
            kind = "Notification"
            if "id" in message:
                kind = "Request"
                self.waiting[sender, message["id"]] = message["method"]
            yield from self.method_faults(message["method"], OTHER_SIDE[sender], kind, message.get("params"))
            return
        # This also finds a line that is not JSON, since the client responds to it with an error.
        method = self.waiting.pop((OTHER_SIDE[sender], message.get("id")), None)
        if method is None:
            yield "it responds to no request"
        elif "error" in message:
            yield from self.value_faults("Error", message["error"])
        else:
            yield from self.method_faults(method, sender, "Response", message.get("result"))

    def method_faults(self, method: str, server: str, kind: str, value: Any) -> Iterator[str]:
        for name, definition in self.definitions.items():
            served = definition.get("x-method") == method and definition["x-side"] in (server, "protocol")
            if served and name.endswith(kind):
                yield from self.value_faults(name, value)
                return
        yield f"the {server} has no {kind.lower()} {method}"

    def value_faults(self, name: str, value: Any) -> Iterator[str]:
        validator = Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": self.definitions})
        error = best_match(validator.iter_errors(value))
        if error is not None:
            yield f"it is no {name}: {error.json_path}: {error.message}"


def check(schema: Json) -> int:
    """Print the faults of the transcript on standard input, and return 1 if it has any."""
    checker = Checker(schema)
    faults = []
    for number, line in enumerate(sys.stdin, 1):
        entry = json.loads(line)
        faults += [f"line {number}: {fault}" for fault in checker.faults(entry["from"], entry["message"])]
    faults += [f"the {sender}'s {method} has no response" for (sender, _), method in checker.waiting.items()]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


def main() -> int:
    match sys.argv[1:]:
        case ["drive", steps, *command] if command:
            return asyncio.run(drive(json.loads(steps), command))
        case ["check", schema]:
            return check(json.loads(Path(schema).read_text(encoding="utf-8")))
    print(__doc__, file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
