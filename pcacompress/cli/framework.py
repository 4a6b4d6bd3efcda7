"""Click subclasses that give every command the same argument parsing, help and error handling."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NoReturn

import click

from pcacompress.cli.console import say
from pcacompress.errors import FileError, OptionError, PCACompressError

_FAILURE, _USAGE, _INTERRUPTED = 1, 2, 130  # exit codes


class Program(click.Group):
    """The group of all commands. It prints any failure as one line on standard error."""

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
        except click.Abort as error:
            code = _fail(str(error) or "interrupted", _INTERRUPTED)
        _drop_unwritten()
        sys.exit(code or 0)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as error:  # Click's own handler would print a blank line
            raise click.Abort from error


class Command(click.Command):
    """A command whose help has sections, and which accepts file names that start with a dash.

    `sections` maps each heading in the help to the name of the first option under that heading.
    """

    def __init__(self, *args: Any, sections: Mapping[str, str] | None = None, **kwargs: Any):
        super().__init__(*args, **kwargs)
        self._headings = {name: heading for heading, name in (sections or {}).items()}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        heading = "Options"
        sections = dict[str, list[tuple[str, str]]]()
        for param in self.get_params(ctx):
            heading = self._headings.get(param.name or "", heading)
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                # Click's note on a range, such as "[x>=1]", is left out. An error gives the range.
                sections.setdefault(heading, []).append((record[0], param.help or ""))
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=24)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {name for param in self.get_params(ctx) for name in param.opts} | {"-", "--"}

        def is_file(arg: str) -> bool:
            return arg.startswith("-") and arg not in options and os.path.lexists(arg)

        return super().parse_args(ctx, [f"./{arg}" if is_file(arg) else arg for arg in args])


def _fail(message: str, code: int) -> int:
    with suppress(FileError):  # standard error itself cannot be written
        say(f"Error: {message}", err=True)
    return code


def _drop_unwritten() -> None:
    """Discard output that cannot be written, because its disk is full or its pipe is broken.

    Otherwise Python would try again as it exits, and end with a traceback and exit code 120.
    """
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
