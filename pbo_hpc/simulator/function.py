"""A Python function as the simulator: the command that calls it, and checks that import nothing."""

import ast
import importlib.util
import shlex
import sys
from collections.abc import Collection
from importlib.machinery import PathFinder
from pathlib import Path

from pbo_hpc.errors import InputError, suggest

WHERE = "simulator.function"


def command_for(function: str, campaign_dir: Path, objective: str, frozen: Path | None) -> str:
    """The shell command that calls `function` in a process of its own, with this Python."""
    script = Path(__file__).with_name("call.py")
    arguments = [script, campaign_dir.resolve(), function, objective, *([frozen] if frozen else [])]
    return shlex.join([sys.executable, "-P", "-u", *map(str, arguments)])


def check_function(
    function: str, campaign_dir: Path, inputs: Collection[str], look_for_modules: bool
) -> None:
    """Refuse a function that is missing or does not take the inputs, from its source alone."""
    source, _, name = function.rpartition(":")
    if not source or not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f'{WHERE}: write \'{function}\' as "model.py:name" or "module:name"')
    if source.endswith(".py"):
        path = campaign_dir / source
        if not path.is_file():
            raise InputError(
                f"{WHERE}: there is no file {path}; paths start at the campaign's folder"
            )
    else:
        path = campaign_dir / (source.replace(".", "/") + ".py")
        if look_for_modules:
            _require_module(source, [campaign_dir])
        if not path.is_file():
            return
    tree = _parse(path)
    _check_definition(tree, name.partition(".")[0], source, inputs)
    if look_for_modules:
        for module in _leading_imports(tree):
            _require_module(module, [path.parent, campaign_dir])


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError) as error:
        reason = str(error).replace("<unknown>, ", "")
        raise InputError(f"{WHERE}: {path.name} is not valid Python: {reason}") from None


def _require_module(module: str, folders: list[Path]) -> None:
    top = module.partition(".")[0]
    beside = PathFinder.find_spec(top, [str(folder) for folder in folders])
    if not (top.isidentifier() and (top in sys.modules or beside or importlib.util.find_spec(top))):
        raise InputError(
            f"{WHERE}: the module '{top}' is not installed for {sys.executable}, nor in the "
            "campaign's folder; install it there or correct the name"
        )


def _leading_imports(tree: ast.Module) -> list[str]:
    """The modules imported before any other statement, which might have changed `sys.path`."""
    modules = []
    for node in tree.body[ast.get_docstring(tree) is not None :]:
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
        else:
            break
    return modules


def _check_definition(tree: ast.Module, name: str, source: str, inputs: Collection[str]) -> None:
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    if name in functions:
        if not functions[name].decorator_list:
            _check_arguments(functions[name], inputs)
    elif not {name, "*"} & _bound_names(tree):
        hint = suggest(name, functions) if functions else "define it there"
        raise InputError(f"{WHERE}: {source} has no function '{name}'; {hint}")


def _bound_names(tree: ast.Module) -> set[str]:
    fields = ("id", "name", "asname")
    return {getattr(node, field, None) or "" for node in ast.walk(tree) for field in fields}


def _check_arguments(definition: ast.FunctionDef, inputs: Collection[str]) -> None:
    arguments, name = definition.args, definition.name
    accepted = [argument.arg for argument in arguments.args + arguments.kwonlyargs]
    for unknown in [] if arguments.kwarg else [key for key in inputs if key not in accepted]:
        raise InputError(
            f"{WHERE}: {name}({', '.join(accepted)}) has no argument '{unknown}'; "
            "every input is passed by its name, so add the argument or rename the input"
        )
    required = arguments.args[: max(0, len(arguments.args) - len(arguments.defaults))] + [
        argument
        for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        if default is None
    ]
    for missing in [argument.arg for argument in required if argument.arg not in inputs]:
        raise InputError(
            f"{WHERE}: {name}() needs '{missing}', which is not an input; "
            "add it to [inputs] or give it a default"
        )
