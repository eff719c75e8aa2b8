"""The page, in headless Chromium. The tests share one browser, and fail on any error in its console."""

import re

import pytest
from selenium.webdriver import ActionChains, Keys

from bench.browser import chromium, complaints, wait_until_drawn
from explain.explaining import RECORD, both_formats
from explain.reporting import keep_record, report, two_files

# No `/`, so that they can name files too, except in the first. No `,` or `;`, which options would split at.
MARKUP = ["</script><script>window.ran=1</script>", "<img src=x onerror=window.ran=1>", "<b>&amp</b>$x$%{id}"]
STEPS = [f"steps/{step}" for step in range(1, 7)]


class Page:
    def __init__(self, session):
        self.session = session

    def open(self, linker, *records):
        report(linker, *(records or [RECORD]), "-o", "report.html").check()
        self.session.get((linker.tools.directory / "report.html").as_uri())
        return self.text()

    def text(self):
        """That of the view, once it is drawn."""
        wait_until_drawn(self.session)
        assert complaints(self.session) == []
        return self.script("return view.innerText")

    def script(self, source, *arguments):
        return self.session.execute_script(source, *arguments)

    def go(self, address):
        self.script("location.hash = arguments[0]", address)
        return self.text()

    def press(self, *keys):
        ActionChains(self.session).send_keys(*keys).perform()
        return self.text()

    def texts(self, selector):
        return self.script(
            "return [...view.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def point_at(self, label):
        """Move the pointer to the corner of the treemap's tile that has this label."""
        tiles = self.session.find_elements("css selector", "g.slice")
        tile = tiles[next(at for at, text in enumerate(self.texts("g.slice")) if text.startswith(label))]
        left, up = (12 - tile.size[each] // 2 for each in ("width", "height"))
        return ActionChains(self.session, duration=0).move_to_element_with_offset(tile, left, up)

    def unfold(self):
        self.script("view.querySelectorAll('details').forEach(each => each.open = true)")
        return self.text()


@pytest.fixture(scope="module")
def page():
    with chromium() as session:
        yield Page(session)


@both_formats
def test_a_two_file_program_is_explained(linker, page):
    two_files(linker, linker.collect)
    spelled = linker.spelled
    assert "libsum.a" in page.open(linker)
    page.point_at("main.o").click().perform()
    assert f"{spelled('values')}\t1.2 KiB" in page.text()
    assert page.texts(".crumbs") == ["program › main.o"]  # noqa: RUF001
    assert "libsum.a" in page.press(Keys.ESCAPE)

    page.press("/")
    page.press("scale")
    page.press(Keys.ENTER)
    assert "a strong definition beats a weak one" in page.press(Keys.ENTER)
    loads, keeps = page.texts(".chain li:last-child")
    assert re.fullmatch(r"which needs _?(sum|count), and so extracts libsum.a\(sum.o\)", loads)
    assert keeps == f"which refers to {spelled('scale')} in libsum.a(sum.o)"

    page.go(f"symbols/{spelled('printf')}")
    page.press(Keys.ENTER, Keys.ENTER)
    assert page.texts(".chain li")[-1].startswith(f"which refers to {spelled('printf')} in lib")

    inputs, names, candidates, sections, relocations, segments = map(page.go, STEPS)
    assert "libsum.a\tarchive\t1 of 1 member taken" in inputs
    assert f"{spelled('count')}\tcommon\tstrong\tlibsum.a(sum.o) at 0x" in names
    assert "A definition beats a common symbol" in candidates
    assert "machine code" in sections and "libsum.a(sum.o)" in sections
    assert f"{spelled('main')} uses {spelled('sum')}" in relocations and "the address of" in relocations
    assert f"which is {'_main' if linker.is_macho else '_start'} in" in segments


def test_search_finds_either_spelling_in_any_block(elf, page):
    variables = "".join(f"int variable{number} = 1;" for number in range(4200))
    elf.link(elf.tools.cxx(f"namespace outer {{ {variables} }} int main() {{}}"))
    page.open(elf)
    assert "4,200 symbols found" in page.go("symbols/OUTER::var")
    for query, expected in (
        ("outer::variable4199", ["outer::variable4199"]),
        ("5outer9variable0E", ["outer::variable0"]),
    ):
        page.go(f"symbols/{query}")
        assert page.texts("a.symbol") == expected
    assert "0 symbols found" in page.go("symbols/.*")


def hostile_link(elf, size):
    """Symbols, sections, an object, a member, an archive and the output, all named in markup."""
    script, image, entities = MARKUP

    def variable(name, binding, more):
        return f'.{binding} "{name}"\n"{name}": {more}\n.zero {size}\n.size "{name}", {size}\n'

    head = f'.section "{image}3","aw"\n'
    first = head + variable(script, "globl", f'.quad "{image}"') + variable(entities, "weak", "")
    second = head + variable(image, "globl", f'.quad "{entities}"') + variable(entities, "globl", "")
    archive = elf.tools.archive(elf.tools.asm(second, name=image), name=f"{image}.a")
    main = elf.c("int main(void) { return 0; }", name="main")
    elf.tools.link(elf.tools.asm(first, name=image + "2"), archive, main, *elf.explain, name=image)


def assert_shown_as_text(page, text, *names):
    assert all(name in text for name in names)
    assert page.script("return [window.ran, document.querySelectorAll('img, #view script').length]") == [
        None,
        0,
    ]


def test_names_stay_text(elf, page):
    script, image, _ = MARKUP
    hostile_link(elf, 4000)
    assert_shown_as_text(page, page.open(elf), image)
    assert page.session.title.startswith(image)
    assert script not in (elf.tools.directory / "report.html").read_text()
    assert_shown_as_text(page, "".join(page.texts("g.slice")), *MARKUP)
    for name in MARKUP:
        page.point_at(name).perform()
        page.text()
        assert page.texts(".hovertext")[0].startswith(name)

    assert_shown_as_text(page, page.go("symbols/<"), *MARKUP)
    addresses = page.script("return [...view.querySelectorAll('a')].map(each => each.hash)")
    for address in [*dict.fromkeys(addresses), *STEPS[:4]]:
        assert_shown_as_text(page, page.go(address), image)
    assert f"{image}3" in page.texts(".node-label")
    assert_shown_as_text(page, page.go(STEPS[4]) + page.unfold(), *MARKUP)
    assert_shown_as_text(page, page.go(STEPS[5]), image)


def test_a_difference_has_its_causes_and_its_names_stay_text(elf, page):
    elf.link(elf.c("int main(void) { return 0; }", name="main"))
    old = keep_record(elf, "old")
    hostile_link(elf, 40000)
    assert_shown_as_text(page, page.open(elf, old, RECORD), f"{MARKUP[1]}2.o is now linked", *MARKUP)
    assert_shown_as_text(page, page.go("tables"), *MARKUP)
    page.go("map")
    assert_shown_as_text(page, "".join(page.texts("g.slice")), *MARKUP)


def test_it_follows_the_theme_and_fits_a_narrow_window(elf, page):
    def background():
        page.text()
        return page.script("return getComputedStyle(document.body).backgroundColor")

    two_files(elf)
    page.open(elf)
    light, command = background(), page.session.execute_cdp_cmd
    try:
        command(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
        )
        assert background() != light
        page.session.find_element("id", "theme").send_keys(Keys.ENTER)
        assert background() == light
        metrics = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        command("Emulation.setDeviceMetricsOverride", metrics)
        for address in "size", "symbols", "symbol/1", "file/1", *STEPS:
            page.go(address)
            assert page.script("return document.documentElement.scrollWidth") <= 360, address
    finally:
        command("Emulation.setEmulatedMedia", {"features": []})
        command("Emulation.clearDeviceMetricsOverride", {})
