"""Runs a model's Python in Monty, an interpreter with no access to files or the network, but for its `Workspace`.

Monty starts its worker with an empty environment. If the server is killed, the worker ends at its closed pipe, at the
latest once the code has reached its time limit.
"""

import ast
import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agents.messages import ToolSpec
from agents.stopping import Stopped, unless_set
from agents.tools.base import Arguments, Context, CutOff, Failed, Result
from agents.tools.workspace import MAX_PROPOSALS, PRELUDE, Branch, Workspace
from agents.wording import Phrase

if TYPE_CHECKING:
    from pydantic_monty import AsyncSnapshot, ExternalResult, ResourceLimits

MAX_CODE_CHARACTERS = 50_000
MAX_SECONDS = 20
MAX_SLEEP_SECONDS = 2
MAX_MEMORY_BYTES = 512 * 2**20  # the rows of the largest result take about 300
MAX_PRINTED_BYTES = 2**20
MAX_REQUESTS = 5000  # to the workspace
MAX_WORKERS = 4  # at once
WATCHDOG_SECONDS = 25  # for a worker that fails to keep its own limits
PRINTED_TAIL_CHARACTERS = 500  # shown with an exception
KEEP_VALUE = "_value = "
SLEEPS = ("system.sleep", "system.async_sleep")

SPEC = ToolSpec(
    "run_python",
    "Run Python to calculate, or to work on this conversation's results and files. Gives what it prints and the value "
    "of its last expression. Never retype data: read it. These functions need no import:\n"
    "read(SOURCE): the whole text. SOURCE is a file's name, or an index into earlier successful tool results, where -1 "
    "is the latest.\n"
    "rows(SOURCE, sheet=None): a list of dicts from CSV, a spreadsheet or a JSON array. Numbers are numbers, dates are "
    "ISO text and empty cells are None.\n"
    "save(NAME, ROWS or TEXT): a .xlsx, .csv, .json, .md or .txt file, which the user is offered.\n"
    'chart(KIND, ROWS, x=COLUMN, y=COLUMN or COLUMNS, title=TEXT): shows the user a "bar", "line" or "scatter" chart.\n'
    "propose(TOOL, ARGUMENTS): calls another tool with a dict, once the code has ended without an error. Use it for "
    f"many calls from data, up to {MAX_PROPOSALS}. It returns nothing; you get their outcomes with this result.\n"
    f"Each call starts afresh, with {MAX_SECONDS} s and {MAX_MEMORY_BYTES // 2**20} MiB, and no other files, network "
    "or input. The interpreter is Monty, a subset of Python. It can import math, statistics, decimal, random, json, "
    "re, csv, datetime, time, itertools, functools, collections, dataclasses, base64, hashlib, bisect, copy and "
    "unicodedata. It lacks yield, fractions, string, io, heapq, operator, textwrap, enum, uuid, zoneinfo, and all "
    "third-party packages such as numpy and pandas.",
    {
        "type": "object",
        "properties": {"code": {"type": "string", "minLength": 1, "maxLength": MAX_CODE_CHARACTERS}},
        "required": ["code"],
    },
)

workers = asyncio.Semaphore(MAX_WORKERS)


class Printed:
    """Monty's own collector lets the code run on past the cap, until its time is up."""

    def __init__(self) -> None:
        self.loop, self.overflowed = asyncio.get_running_loop(), asyncio.Event()
        self.data = bytearray()

    def __call__(self, _stream: str, text: str) -> None:
        """Monty may call it from a thread of its own."""
        if len(self.data) <= MAX_PRINTED_BYTES:
            self.data += text.encode()
            if len(self.data) > MAX_PRINTED_BYTES:
                self.loop.call_soon_threadsafe(self.overflowed.set)

    @property
    def output(self) -> str:
        return self.data.decode()


@dataclass(frozen=True)
class Sandbox:
    branch_of: Callable[[str], Branch]  # by the call's id

    def destination(self, arguments: Arguments) -> Phrase:
        return Phrase(
            "Runs this code in a sandbox on this server, with this conversation's files and results, and no network"
        )

    def secrets(self) -> list[str]:
        return []

    async def run(self, arguments: Arguments, context: Context) -> Result:
        import pydantic_monty as monty

        printed, workspace = Printed(), Workspace(self.branch_of(context.call_id), context.secrets)
        try:
            value = await unless_set(
                printed.overflowed, evaluate(arguments["code"], printed, workspace, context.whole_limit)
            )
        except Stopped:
            words = Phrase("The code printed more than %(limit)s MiB.", limit=MAX_PRINTED_BYTES // 2**20)
            raise Failed(words, printed.output[-PRINTED_TAIL_CHARACTERS:]) from None
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            detail = lines(printed.output[-PRINTED_TAIL_CHARACTERS:], error.display().replace(KEEP_VALUE, ""))
            raise Failed(Phrase("The code raised an exception."), detail) from None
        except monty.MontyCrashedError:
            raise CutOff(Phrase("The sandbox was ended. The code may have used too much time or memory.")) from None
        except monty.MontyError as error:
            raise Failed(Phrase("The sandbox could not run the code."), str(error)) from None
        return Result(
            lines(*dict.fromkeys(workspace.notes), printed.output, value),
            partial=len(value) >= context.whole_limit,
            saved=list(workspace.saved.values()),
            charts=workspace.charts,
            proposals=await workspace.branch.traced(workspace.proposals) if workspace.proposals else (),
            inputs=list(dict.fromkeys(workspace.inputs)),
        )


async def evaluate(code: str, printed: Printed, workspace: Workspace, length: int) -> str:
    from pydantic_monty import AsyncMonty, MontyRuntimeError

    limits: ResourceLimits = {
        "max_feed_duration_secs": MAX_SECONDS,
        "max_total_sleep_secs": MAX_SLEEP_SECONDS,
        "max_memory": MAX_MEMORY_BYTES,
        "max_suspensions": MAX_REQUESTS,
    }
    async with (
        workers,
        AsyncMonty(min_processes=0, max_processes=1, request_timeout=WATCHDOG_SECONDS) as pool,
        pool.checkout(limits=limits) as session,
    ):
        await session.feed_run(f"{PRELUDE}\n{KEEP_VALUE}None")
        await serve(await session.feed_start(keeping_value(code), print_callback=printed), workspace)
        # A small value can have an enormous text, such as lists that share their parts. So the sandbox writes it.
        try:
            text = "'' if _value is None else f'{_value}'[:_length]"
            return str(await session.feed_run(text, inputs={"_length": length}, print_callback=printed))
        except MontyRuntimeError:  # it is too large, or holds an object that Monty has already freed
            return str(Phrase("[The last value could not be shown. Print what is needed of it.]"))


async def serve(step: "AsyncSnapshot", workspace: Workspace) -> None:
    """Answers the code's requests until it has ended. As `external_lookup`, they would have to be awaited in it."""
    from pydantic_monty import AsyncFunctionSnapshot, MontyComplete

    while not isinstance(step, MontyComplete):
        if isinstance(step, AsyncFunctionSnapshot) and step.function_name == "_host":
            reply: ExternalResult
            try:
                reply = {"return_value": await workspace.answer(*step.args)}
            except (ValueError, TypeError) as error:
                reply = {"exception": error}
            step = await step.resume(reply)
        elif isinstance(step, AsyncFunctionSnapshot) and step.function_name in SLEEPS:  # Monty has checked their sum
            await asyncio.sleep(step.args[0])
            step = await step.resume({"return_value": None})
        else:
            step = await step.resume_auto()


def keeping_value(code: str) -> str:
    """Assigns the last expression, so that its value, which may be a whole table, stays in the sandbox."""
    try:
        last = ast.parse(code).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        return code  # Monty says what is wrong with it
    if not isinstance(last, ast.Expr):
        return code
    encoded = code.encode()
    start = sum(map(len, encoded.splitlines(keepends=True)[: last.lineno - 1])) + last.col_offset
    return (encoded[:start] + KEEP_VALUE.encode() + encoded[start:]).decode()


def lines(*texts: str) -> str:
    return "\n".join(text.removesuffix("\n") for text in texts if text)
