"""The manual's examples run and print what they show, and its references match the product.

In a `console` block, `…` stands for any text, a command shown with no output may print anything,
and one that fails is followed by `echo $?`. In a `python` block, a comment after `print` is its
output. `sh` blocks install software or start servers, and are not run.
"""

import dataclasses
import inspect
import re
import shlex
import signal
import sys
from functools import reduce
from pathlib import Path

import pytest
import typer.main

import id3sql
from id3sql import cli

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose(page):
    return FENCED.sub("", read(page))


def code_spans(text):
    return re.findall(r"`([^`]+)`", text)


class Follower:
    """Follows a page from top to bottom, in one process to save the start-ups."""

    def __init__(self, monkeypatch, capsys):
        self.monkeypatch, self.capsys = monkeypatch, capsys
        self.names = {}
        self.db = None

    def follow(self, page, db=None):
        """With `db`, that database takes the place of the one that the page exports."""
        self.db = db
        runners = {
            "console": self.console,
            "python": self.python,
            "sql": self.sql,
            "json": self.exported_model,
        }
        blocks = [(kind, code) for kind, code in FENCED.findall(read(page)) if kind != "sh"]
        assert blocks
        for kind, code in blocks:
            runners[kind](code)

    def console(self, code):
        status = 0
        for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
            if line == "echo $?":
                assert status == int(shown)
                status = 0
                continue
            assert status == 0, code
            program, *args = shlex.split(line)
            if program == "export":
                name, _, value = args[0].partition("=")
                self.monkeypatch.setenv(name, self.db.url if self.db else value)
                continue
            assert program == "id3sql"
            status, printed = self.command(args)
            pattern = ".*".join(map(re.escape, (shown or "…").split("…")))
            assert re.fullmatch(pattern, printed, re.DOTALL), f"{line}\n{printed}"
        assert status == 0, code

    def command(self, args):
        self.monkeypatch.setattr(sys, "argv", ["id3sql", *args])
        with pytest.raises(SystemExit) as exit_:
            cli.main()
        return exit_.value.code or 0, "".join(self.capsys.readouterr())

    def python(self, code):
        exec(code, self.names)
        shown = re.findall(r"print\(.*\)  # (.*)", code)
        assert self.capsys.readouterr().out.splitlines() == shown

    def sql(self, code):
        found = self.db.rows(code)
        assert found or not code.startswith("SELECT")

    def exported_model(self, code):
        Path("shown.json").write_text(code, encoding="utf-8")
        store = id3sql.Store("sqlite:///shown.db")
        assert id3sql.models.import_file(store, "shown.json").is_live


@pytest.fixture
def follower(tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    for name in ("ID3SQL_DB", "ID3SQL_STORE"):
        monkeypatch.delenv(name, raising=False)
    handler = signal.getsignal(signal.SIGTERM)
    yield Follower(monkeypatch, capsys)
    signal.signal(signal.SIGTERM, handler)


@pytest.mark.parametrize("page", ["commands", "regression", "boosting", "weights", "notebooks"])
def test_examples_run(follower, page):
    follower.follow(f"docs/{page}.md")


@pytest.mark.engines("sqlite", "mysql")
def test_the_readme_runs(follower, db):
    follower.follow("README.md", db)


@pytest.mark.engines("sqlite", "mysql")
def test_the_tutorial_runs(follower, db):
    follower.follow("docs/tutorial.md", db)
    assert db.rows("SELECT COUNT(*) FROM churn_scores") == [(7043,)]


@pytest.mark.engines("sqlite", "mysql")
@pytest.mark.parametrize("guide", ["call-list", "rare-event", "root-cause"])
def test_the_guides_run(follower, db, guide):
    follower.follow(f"docs/{guide}.md", db)


def real_commands(command=None, words=()):
    """Each command's words, with the first long name of each of its options."""
    command = command or typer.main.get_command(cli.app)
    if hasattr(command, "commands"):
        for name, each in command.commands.items():
            yield from real_commands(each, (*words, name))
    else:
        names = ([name for name in each.opts if name.startswith("--")] for each in command.params)
        yield " ".join(words), {long[0] for long in names if long}


def options_in(text):
    return set(re.findall(r"`(--[a-z-]+)", text))


def test_the_command_reference_has_each_command_with_its_options():
    _, shared, *sections = prose("docs/commands.md").split("\n## ")
    documented = {}
    for section in sections:
        rows = [line for line in section.splitlines() if line.startswith("| `id3sql ")]
        for part in rows or [section]:
            words = re.search(r"`id3sql((?: [a-z]+)+)", part)[1].strip()
            documented[words] = options_in(part) | options_in(shared)
    assert documented == dict(real_commands())
    for words in documented:
        assert f"\n$ id3sql {words}" in read("docs/commands.md")


def attribute(owner, name):
    """Fields of a dataclass count as the class's attributes."""
    fields = getattr(owner, "__dataclass_fields__", {})
    return fields[name] if inspect.isclass(owner) and name in fields else getattr(owner, name)


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [(each.name, each.kind, each.default) for each in found]


def test_the_api_reference_runs_and_shows_real_names_and_signatures(follower):
    follower.follow("docs/api.md")
    checked = 0
    for line in prose("docs/api.md").splitlines():
        spans = code_spans(line)
        for span in spans:
            if not (found := re.fullmatch(r"(\w*(?:\.\w+)+)(?:\((.*)\))?", span)):
                continue
            is_attribute = span.startswith(".")  # of what the table's row starts with
            first, *rest = (spans[0] * is_attribute + found[1]).split(".")
            named = reduce(attribute, rest, follower.names[first])
            if found[2] is not None and not is_attribute:
                assert parameters(named) == parameters(eval(f"lambda {found[2]}: None")), span
                checked += 1
    assert checked


def test_the_api_reference_has_every_public_name_and_setting():
    page = prose("docs/api.md")
    assert set(re.findall(r"`id3sql\.(\w+)", page)) == {*id3sql.__all__, "__version__"}
    settings = page.partition("| options | take |")[2].partition("\n\n")[0]
    listed = code_spans("".join(row.split("|")[1] for row in settings.strip().splitlines()))
    assert set(listed) == {each.name for each in dataclasses.fields(id3sql.Settings)}
    for module, topic in ((id3sql.models, "models"), (id3sql.schedules, "scoring")):
        for name in filter(str.islower, module.__all__):
            assert re.search(rf"[`.]{name}[`(]", read(f"docs/{topic}.md")), name


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    for page in ROOT.glob("docs/*.md"):
        assert f"](docs/{page.name}) |" in read("README.md")
