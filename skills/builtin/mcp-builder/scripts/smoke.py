"""Start a stdio MCP server, list its tools and call one. Exits 0 on PASS and 1 on FAIL."""

from __future__ import annotations

import argparse
import contextlib
import json
import queue
import shutil
import subprocess
import sys
import threading
import time
from typing import Any

PROTOCOL = "2025-06-18"  # a server that lacks this revision answers with one of its own
MAX_SHOWN = 2000  # characters of a result: enough to judge it by


class Failure(Exception):
    """The server did not behave."""


class Refusal(Failure):
    """The server answered with a JSON-RPC error."""


class Server:
    """A running server. Its stderr is ours, so that its logs and crashes show."""

    def __init__(self, command: list[str], timeout: float) -> None:
        try:
            self.process = subprocess.Popen(
                [shutil.which(command[0]) or command[0], *command[1:]],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        except OSError as err:
            raise Failure(f"cannot start {command[0]}: {err.strerror}") from err
        self.timeout = timeout
        self.last_id = 0
        self.lines: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=self.pump, daemon=True).start()

    def pump(self) -> None:
        assert self.process.stdout
        for line in self.process.stdout:
            self.lines.put(line)
        self.lines.put(b"")

    def send(self, **message: Any) -> None:
        assert self.process.stdin
        # If the server has died, receive says so after its last output.
        with contextlib.suppress(OSError):
            self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self.process.stdin.flush()

    def receive(self, method: str, deadline: float) -> dict[str, Any]:
        try:
            if (left := deadline - time.monotonic()) <= 0:
                raise queue.Empty
            line = self.lines.get(timeout=left)
        except queue.Empty:
            raise Failure(f"no answer to {method} in {self.timeout:g} s") from None
        if not line:
            raise Failure(f"the server ended before it answered {method}")
        return decode(line)

    def request(self, method: str, **params: Any) -> dict[str, Any]:
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        deadline = time.monotonic() + self.timeout
        while True:
            message = self.receive(method, deadline)
            if "method" in message:
                if message["method"] == "ping":
                    self.send(id=message.get("id"), result={})
                elif "id" in message:
                    self.send(id=message["id"], error={"code": -32601, "message": "not supported"})
            elif "error" in message:
                raise Refusal(f"{method} was refused: {json.dumps(message['error'])}")
            elif message.get("id") == self.last_id and isinstance(message.get("result"), dict):
                return dict(message["result"])
            else:
                raise Failure(f"bad answer to {method}: {json.dumps(message)[:200]}")

    def close(self) -> None:
        """End the server as a client does: close its input, then insist."""
        assert self.process.stdin
        for stop in (self.process.stdin.close, self.process.terminate, self.process.kill):
            with contextlib.suppress(OSError):
                stop()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(2)
                return

    def check_rest(self) -> None:
        """Check what came after the last answer: a buffered print shows only at exit."""
        with contextlib.suppress(queue.Empty):
            while line := self.lines.get(timeout=1):
                decode(line)


def decode(line: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        message = json.loads(line)
        if isinstance(message, dict) and message.get("jsonrpc") == "2.0":
            return message
    raise Failure(f"stdout holds something that is not JSON-RPC; log to stderr: {line[:200]!r}")


def list_tools(server: Server) -> list[str]:
    page = server.request("tools/list")
    tools = page.get("tools") or []
    seen = set()
    while cursor := page.get("nextCursor"):
        if cursor in seen:
            raise Failure("tools/list repeats a page")
        seen.add(cursor)
        page = server.request("tools/list", cursor=cursor)
        tools += page.get("tools") or []
    if not tools:
        raise Failure("the server lists no tools")
    for tool in tools:
        schema = tool.get("inputSchema") or {}
        if not tool.get("name") or schema.get("type") != "object":
            raise Failure(f"a tool needs a name and an inputSchema of type object: {tool}")
        required = schema.get("required") or []
        params = ", ".join(p if p in required else f"{p}?" for p in schema.get("properties") or {})
        print(f"tool: {tool['name']}({params}): {tool.get('description') or 'NO DESCRIPTION'}")
    return [tool["name"] for tool in tools]


def call(server: Server, name: str, arguments: dict[str, Any]) -> bool:
    """Print what a tool answers, and return whether that was an error."""
    try:
        result = server.request("tools/call", name=name, arguments=arguments)
    except Refusal as err:  # some SDKs report bad arguments this way
        print(f"error: {err}")
        return True
    failed = bool(result.get("isError"))
    shown = "\n".join(c.get("text", f"[{c.get('type')}]") for c in result.get("content") or [])
    if len(shown) > MAX_SHOWN:
        shown = f"{shown[:MAX_SHOWN]}... ({len(shown)} characters in all)"
    print(f"{'error' if failed else 'result'}: {shown}")
    return failed


def check(server: Server, args: argparse.Namespace) -> None:
    hello = server.request(
        "initialize",
        protocolVersion=PROTOCOL,
        capabilities={},
        clientInfo={"name": "smoke", "version": "1"},
    )
    name = (hello.get("serverInfo") or {}).get("name")
    print(f"server: {name}, protocol {hello.get('protocolVersion')}")
    server.send(method="notifications/initialized")
    names = list_tools(server)
    if not args.call:
        return
    if args.call not in names:
        raise Failure(f"no tool {args.call!r}: the tools are {names}")
    if call(server, args.call, args.args) != args.expect_error:
        raise Failure("the call should have failed" if args.expect_error else "the call failed")


def json_object(text: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    raise argparse.ArgumentTypeError("""write a JSON object in single quotes: '{"a": 1}'""")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--call", metavar="TOOL", help="the tool to call")
    parser.add_argument("--args", type=json_object, default={}, help="its arguments, as JSON")
    parser.add_argument("--expect-error", action="store_true", help="pass only if the call fails")
    parser.add_argument("--timeout", type=float, default=30, help="seconds for each answer")
    parser.add_argument("command", nargs="+", help="after --, the command that starts the server")
    args = parser.parse_args()
    if not args.call and (args.args or args.expect_error):
        parser.error("--args and --expect-error need --call")
    try:
        with contextlib.closing(Server(args.command, args.timeout)) as server:
            check(server, args)
        server.check_rest()
    except Failure as err:
        print(f"FAIL: {err}")
        return 1
    print("PASS")
    return 0


if __name__ == "__main__":
    sys.exit(main())
