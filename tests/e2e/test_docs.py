"""The README and docs/: their links resolve, and their commands and flags are rcprobe's."""

import re
import shlex

import pytest
from harness import BUILD
from test_reference import CHECKOUT, accepted, call

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SHORT_FLAGS = {"-p": "--pid", "-d": "--duration", "-i": "--interval", "-F": "--frequency",
               "-n": "--top", "-o": "--output"}
END_OF_ARGUMENTS = {"--", "|", "&", ";", ">"}


def prose(page):
    return BLOCK.sub("", page.read_text())


def spans(page):
    return re.findall(r"`([^`]+)`", prose(page))


def anchors(page):
    """Those that GitHub makes of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def shell_lines(page):
    """In a block with no language, only a line with a prompt is a command; the rest is output."""
    yield from spans(page)
    for language, text in BLOCK.findall(page.read_text()):
        for line in text.replace("\\\n", " ").splitlines():
            if language == "sh" or line.startswith("$ "):
                yield line


def invocations(page):
    """The arguments of each rcprobe on the page, without its COMMAND's."""
    for line in shell_lines(page):
        if found := re.search(r"(?:^| )rcprobe (.*)", line):
            words = shlex.split(re.sub(r"[][]|\\\|", "", found[1]), comments=True)
            ends = [at for at, word in enumerate(words) if word in END_OF_ARGUMENTS]
            yield words[:min(ends, default=None)]


def faults(words):
    command = words[0] if words and not words[0].startswith("-") else "count"
    if command not in accepted():
        return [command]
    flags = [word.partition("=")[0] for word in words if re.match(r"--?[a-zA-Z]", word)]
    return [flag for flag in flags if SHORT_FLAGS.get(flag, flag) not in accepted()[command]]


@pytest.mark.parametrize("page", [*PAGES, CHECKOUT / "CONTRIBUTING.md"],
                         ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in links(page):
        assert path.is_file()
        assert not anchor or anchor in anchors(path)


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {path for path, _ in links(PAGES[0])}


def test_command_lines_use_what_their_command_takes():
    assert faults(["leek"]) == ["leek"]
    assert faults(["heap", "-p", "1", "-d", "1", "--cvs=-"]) == ["-d", "--cvs"]
    lines = [(page.name, words) for page in PAGES for words in invocations(page)]
    assert {words[0] for _, words in lines if words} >= set(accepted())
    assert [(name, words, faults(words)) for name, words in lines if faults(words)] == []


def test_the_flags_in_the_text_are_exactly_those_that_exist():
    quoted = [span for page in PAGES for span in spans(page) if re.match(r"(-\w, )?--\w", span)]
    mentioned = set(re.findall(r"--\w[\w-]*", " ".join(quoted)))
    assert mentioned == set().union(*accepted().values())


def test_the_page_of_commands_is_what_the_help_says():
    generated = call(BUILD / "reference/generate", "markdown").stdout
    assert (CHECKOUT / "docs/commands.md").read_text() == generated, "run `make commands-page`"
