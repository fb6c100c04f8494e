"""Help and usage errors, where Typer's own would puzzle a new user."""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

from id3sql.errors import UsageError


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """With no command it lists them."""
        option = args[0].partition("=")[0] if args else ""
        if option.startswith("-") and (path := _first_taking(self, option, args)):
            command = " ".join([ctx.command_path, *path])
            raise UsageError(f"{option} goes after the command, as in `{command} {option} ...`.")
        return super().parse_args(ctx, args or ["--help"])


class Command(TyperCommand):
    """Shows arguments as the manual writes them, with no braces or Python types."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *map(_usage, self._arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = [(each.metavar, each.help) for each in self._arguments]
        options = [
            each.get_help_record(ctx)
            for each in self.get_params(ctx)
            if not isinstance(each, TyperArgument)
        ]
        for title, rows in (("Arguments", arguments), ("Options", options)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    @property
    def _arguments(self) -> list[TyperArgument]:
        return [each for each in self.params if isinstance(each, TyperArgument)]


def _usage(argument: TyperArgument) -> str:
    name = f"{argument.metavar}{'' if argument.nargs == 1 else '...'}"
    return name if argument.required else f"[{name}]"


def _first_taking(group: TyperGroup, option: str, args: list[str]) -> list[str]:
    """The words of a command that takes the option: the one in `args`, if there is one."""
    for name, command in sorted(group.commands.items(), key=lambda each: each[0] not in args):
        if isinstance(command, TyperGroup):
            if path := _first_taking(command, option, args):
                return [name, *path]
        elif any(option in each.opts for each in command.params):
            return [name]
    return []
