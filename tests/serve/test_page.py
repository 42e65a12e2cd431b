import pytest
from browser import chromium as chromium
from browser import page as page
from scripted import Scripted, Unsure, call

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>hall</b>"


def ask(page, text):
    page.get_by_label("Request").fill(text)
    page.get_by_role("button", name="Send").click()


def test_it_shows_the_decision_the_confidence_and_the_timings(serve, house, page):
    page.goto(serve(Scripted(Unsure(call("light", room="hall"), 0.97), "It is on."), house.tools).url)
    expect(page.get_by_text("Turns on the light in a room.")).to_be_visible()
    ask(page, "Turn on the hall light")
    expect(page.locator(".kind")).to_have_text("call")
    for text in ("confidence 97%", 'light(room="hall")', '{"room":"hall"}', "It is on.", "decided in", "tokens in"):
        expect(page.get_by_role("article")).to_contain_text(text)
    assert (page.blocked, page.errors) == ([], [])


def test_markup_stays_text(serve, page):
    def note(text: str):
        """Notes <i>text</i>."""
        return f"<script>document.title='run'</script>{text}"

    page.goto(serve(Scripted(call("note", text=MARKUP), MARKUP), [note], name="<u>model</u>").url)
    expect(page.get_by_text("Notes <i>text</i>.")).to_be_visible()
    ask(page, f"Note {MARKUP}")
    expect(page.locator("article p")).to_have_text(MARKUP)
    expect(page.locator(".said")).to_have_text(f"Note {MARKUP}")
    expect(page.locator(".step").last).to_contain_text("<script>")
    assert (page.locator("body :is(img, script, i, u, b:not(.kind))").count(), page.title()) == (0, "edgecall")


def test_the_key_and_the_yes_button(serve, house, page):
    page.goto(serve(Scripted(call("unlock", door="front")), house.tools, api_key="secret").url)
    for key, shown in [("wrong", "API key is missing or wrong"), ("secret", "Unlocks a door.")]:
        page.get_by_label("API key").fill(key)
        page.get_by_role("button", name="Connect").click()
        expect(page.get_by_text(shown)).to_be_visible()
    ask(page, "Unlock the front door")
    expect(page.get_by_text("Unlock the front door?")).to_be_visible()
    assert house.done == []
    page.get_by_role("button", name="Yes").click()
    expect(page.get_by_text("The front door is unlocked.")).to_be_visible()
    assert (house.done, page.get_by_role("button", name="Yes").count()) == ([("unlock", "front")], 0)


def test_without_tools_on_the_server_the_person_plays_them(serve, page):
    model = Scripted(call("get_current_weather", location="Oslo"), "It is cold.")
    page.goto(serve(model).url)
    expect(page.get_by_label("Tools as JSON")).to_be_visible()
    ask(page, "What is the weather in Oslo?")
    page.get_by_label("Result of get_current_weather").fill('{"degrees": -3}')
    page.get_by_role("button", name="Return").click()
    expect(page.get_by_text("It is cold.")).to_be_visible()
    assert "{degrees:-3}" in model.last_prompt


def test_a_page_from_another_origin_runs_a_tool_only_if_it_is_allowed(serve, house, page):
    other = serve(Scripted()).url
    page.goto(f"{other}/health")
    post = """([url, mode]) => fetch(`${url}/v1/chat/completions`, {
        method: "POST", mode, headers: {"Content-Type": "application/json"},
        body: JSON.stringify({messages: [{role: "user", content: "Turn on the hall light"}]}),
    }).then((response) => response.ok, () => false)"""
    for origins, done in [([], []), ([other], [("light", "hall")])]:
        url = serve(Scripted(call("light", room="hall"), "On."), house.tools, allow_origins=origins).url
        worked = [page.evaluate(post, [url, mode]) for mode in ("no-cors", "cors")]
        assert (worked, house.done) == ([False, bool(origins)], done)
