"""A tool that is a Python function."""

import hashlib
import importlib.util
import inspect
import json
import logging
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import anyio.to_thread
import pydantic
import pydantic_core
from pydantic.json_schema import GenerateJsonSchema

from agents.tools.arguments import canonical
from agents.tools.base import Arguments, Context, Failed, File, Result, ToolError
from agents.wording import Phrase

logger = logging.getLogger(__name__)

F = TypeVar("F", bound=Callable[..., Any])

MAX_THREADS = 256  # past this, a sync tool waits for a thread, within its own time limit
threads = anyio.CapacityLimiter(MAX_THREADS)
importing = threading.RLock()
modules: dict[tuple[str, str, str], ModuleType] = {}


def tool(function: F) -> F:
    """Marks a typed function, sync or async, as a tool. Its docstring tells the model what it is for.

    `Annotated[str, "words"]` describes an argument. A parameter of type Context is filled in, and not shown.
    """
    function.__dict__["as_tool"] = Function(function)
    return function


class WithoutTitles(GenerateJsonSchema):
    """A title that only repeats a name costs tokens in every request."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Function:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.name = function, function.__name__
        self.description = inspect.getdoc(function) or ""
        if not self.description:
            raise TypeError(f"{self.name} needs a docstring, which tells the model what it is for")
        hints = get_type_hints(function, include_extras=True)
        self.context_names = [name for name, hint in hints.items() if hint is Context]
        fields: dict[str, Any] = {
            # Aliased, since pydantic keeps names such as `json` and `schema` for itself.
            f"field_{name}": self.field(parameter, hints)
            for name, parameter in inspect.signature(function).parameters.items()
            if name not in self.context_names
        }
        self.model = pydantic.create_model(self.name, __config__=pydantic.ConfigDict(extra="forbid"), **fields)
        self.parameters = self.model.model_json_schema(schema_generator=WithoutTitles)
        del self.parameters["title"]

    def field(self, parameter: inspect.Parameter, hints: dict[str, Any]) -> tuple[Any, Any]:
        named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if not named or parameter.name not in hints:
            raise TypeError(f"{self.name}: the parameter {parameter.name} needs a type, and must be passable by name")
        hint = hints[parameter.name]
        for note in get_args(hint)[1:] if get_origin(hint) is Annotated else ():
            if isinstance(note, str):
                hint = Annotated[hint, pydantic.Field(description=note)]
        default = ... if parameter.default is parameter.empty else parameter.default
        return Annotated[hint, pydantic.Field(alias=parameter.name)], default

    async def call(self, arguments: Arguments, context: Context) -> Any:
        try:
            values = self.model.model_validate_json(canonical(arguments))
        except pydantic.ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
            raise Failed(Phrase("The tool could not take these arguments."), faults) from None
        keywords = {name.removeprefix("field_"): value for name, value in values}
        bound = partial(self.function, **keywords, **dict.fromkeys(self.context_names, context))
        if inspect.iscoroutinefunction(self.function):
            return await bound()
        # A thread cannot be killed. At the time limit it is left behind, and the call counts as cut off.
        result = await anyio.to_thread.run_sync(bound, abandon_on_cancel=True, limiter=threads)
        return await result if inspect.isawaitable(result) else result  # an async function behind a plain decorator


class CodeChanged(Exception):
    pass


def load_module(name: str, folder: str, version: str = "") -> tuple[ModuleType, str]:
    """Runs a module's source, looking in `folder` first, and gives its digest. With a `version`, no other is run."""
    with importing:
        if folder and folder not in sys.path:
            sys.path.append(folder)  # for what the module imports; last, so that it hides none of our own packages
        importlib.invalidate_caches()
        beside = PathFinder.find_spec(name, [folder]) if folder and "." not in name else None
        if not (spec := beside or importlib.util.find_spec(name)) or not spec.origin:
            raise ModuleNotFoundError(f"No module named {name!r}")
        source = Path(spec.origin).read_bytes()
        digest = hashlib.sha256(source).hexdigest()
        if version not in ("", digest):
            raise CodeChanged
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(name, module)  # a file named like another module must not take that one's place
        exec(compile(source, spec.origin, "exec"), vars(module))  # noqa: S102
        return module, digest


def load_version(name: str, folder: str, version: str) -> ModuleType:
    """Imports a module once for each version, also when several calls start together."""
    with importing:
        if (name, folder, version) not in modules:
            modules[name, folder, version] = load_module(name, folder, version)[0]
        return modules[name, folder, version]


def functions_of(module: ModuleType) -> dict[str, Function]:
    marked = (getattr(member, "as_tool", None) for member in vars(module).values() if inspect.isfunction(member))
    return {function.name: function for function in marked if isinstance(function, Function)}


@dataclass(frozen=True)
class PythonTool:
    module: str
    function: str
    folder: str = ""
    version: str = ""

    def destination(self, arguments: Arguments) -> Phrase:
        return Phrase("Runs %(function)s on this server", function=f"{self.module}.{self.function}")

    def secrets(self) -> list[str]:
        return []

    async def run(self, arguments: Arguments, context: Context) -> Result:
        try:
            module = await anyio.to_thread.run_sync(load_version, self.module, self.folder, self.version)
            function = functions_of(module)[self.function]
        except CodeChanged:
            raise Failed(Phrase("The tool's code has changed, and must be applied again. Nothing was run.")) from None
        except Exception:  # importing runs the operator's code
            logger.exception("Could not load %s.%s", self.module, self.function)
            raise Failed(Phrase("The tool's code could not be loaded. Nothing was run.")) from None
        try:
            result = await function.call(arguments, context)
        except ToolError as error:
            raise Failed(Phrase("The tool reported an error."), str(error)) from None
        if isinstance(result, str):
            return Result(result)
        if isinstance(result, File):
            return Result("", file=result)
        if isinstance(result, list | tuple) and result and all(isinstance(each, File) for each in result):
            return Result("", files=result)
        return Result(json.dumps(result, ensure_ascii=False, default=pydantic_core.to_jsonable_python))
