"""How every command takes its arguments and reports failure."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NoReturn

import click

from pcacompress.cli.console import say
from pcacompress.errors import FileError, OptionError, PCACompressError

_FAILURE, _USAGE, _INTERRUPTED = 1, 2, 130


class Program(click.Group):
    """A group whose every failure is one line on standard error."""

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        try:
            # Click would expand ~, $NAME and [] on Windows, which are all legal in a file's name.
            kwargs |= {"standalone_mode": False, "windows_expand_args": False}
            code = super().main(*args, **kwargs)
        except click.exceptions.NoArgsIsHelpError as error:
            with suppress(OSError):
                error.show()
            code = _USAGE
        except click.UsageError as error:
            code = _fail(" ".join(error.format_message().split("\n")), _USAGE)
        except PCACompressError as error:
            code = _fail(str(error), _USAGE if isinstance(error, OptionError) else _FAILURE)
        except OSError as error:  # such as Click's own, when it prints the help to a full disk
            code = _fail(str(error), _FAILURE)
        except MemoryError:
            code = _fail("out of memory", _FAILURE)
        except click.Abort:
            code = _fail("interrupted", _INTERRUPTED)
        _drop_unwritten()
        sys.exit(code or 0)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as error:  # before Click answers it with a blank line
            raise click.Abort from error


class Command(click.Command):
    """A command that takes a file named like an option for the file that it is.

    `sections` divides the options in its help. It maps each heading to the name of the first option
    under that heading.
    """

    def __init__(self, *args: Any, sections: Mapping[str, str] | None = None, **kwargs: Any):
        super().__init__(*args, **kwargs)
        self._headings = {name: heading for heading, name in (sections or {}).items()}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        heading, sections = "Options", dict[str, list[tuple[str, str]]]()
        for param in self.get_params(ctx):
            heading = self._headings.get(param.name or "", heading)
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=24)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {name for param in self.get_params(ctx) for name in param.opts} | {"-", "--"}

        def is_file(arg: str) -> bool:
            return arg.startswith("-") and arg not in options and os.path.lexists(arg)

        return super().parse_args(ctx, [f"./{arg}" if is_file(arg) else arg for arg in args])


def _fail(message: str, code: int) -> int:
    with suppress(FileError):  # there is nowhere left to say it
        say(f"Error: {message}", err=True)
    return code


def _drop_unwritten() -> None:
    """Python would try a full or broken stream again as it exits, with a traceback and code 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
