"""The manual agrees with the program."""

import re
import subprocess
import sys

from support.harness import BINARY, ROOT

DOCS = ROOT / "docs"
PAGES = [*ROOT.glob("README*.md"), *DOCS.rglob("*.md")]


def without_blocks(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def links(page):
    """Each as the file and the anchor that it leads to."""
    prose = re.sub(r"(`+).+?\1", "", without_blocks(page))
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose):
        yield (page.parent / target).resolve() if target else page, anchor


def test_the_generated_pages_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/reference_pages.py", BINARY, tmp_path], check=True)
    written = {page.name: page.read_text() for page in tmp_path.iterdir()}
    assert written
    assert [name for name in written if (DOCS / name).read_text() != written[name]] == [], "run `make docs`"


def test_every_option_is_in_the_manual(medic):
    manual = "".join(page.read_text() for page in PAGES)
    options = set(re.findall(r"--[a-z-]+", medic.call("completions", "bash").stdout))
    assert [option for option in options if not re.search(rf"{option}\b", manual)] == []


def test_the_manual_names_every_remedy_and_data_format():
    options = (DOCS / "options.md").read_text()
    for page, pattern in ("remedies.md", r"Only these: (\S+)"), ("check-data.md", r"Formats: ([^.]+)"):
        names = re.findall(r"[a-z-]+", re.search(pattern, options)[1])
        assert [name for name in names if f"`{name}`" not in (DOCS / page).read_text()] == [], page


def test_the_example_of_a_rule_works(medic, tmp_path):
    rule = re.search(r"(?s)```toml\n(.*?)```", (DOCS / "rules.md").read_text())[1]
    (tmp_path / "mine.toml").write_text(rule)
    (tmp_path / "train.log").write_text("ERROR feature store fs7 did not answer\n")
    done = medic.call("explain", "--rules", str(tmp_path), str(tmp_path / "train.log"))
    assert "whether fs7 is up" in done.stdout


def test_every_link_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"(?m)^#+ (.*)", without_blocks(page))
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES:
        for path, anchor in links(page):
            assert path.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(path), f"{page.name}: {path}#{anchor}"


def test_the_index_leads_to_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {path for path, _ in links(index)} == {index}


def test_every_page_that_the_code_cites_exists():
    files = [file for folder in ("rules", "src") for file in (ROOT / folder).rglob("*") if file.is_file()]
    cited = {page for file in files for page in re.findall(rb"\bdocs/[a-z/-]+\.md", file.read_bytes())}
    assert [page for page in cited if not (ROOT / page.decode()).exists()] == []
