"""The guards on schemas as developers write them: addresses, a date beside a time, a value beside its unit, options."""

import pytest
from asked import declare, insisting, made, number, text
from scripted import call

WHOLE, SWITCH = {"type": "integer"}, {"type": "boolean"}
WEEK = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
TOOLS = [
    declare("add_contact", "Adds a contact.", ["first_name"], first_name=text(), phone=text(), email=text()),
    declare("open_page", "Opens a page.", ["url"], url=text()),
    declare("delete_file", "Deletes a file.", ["path"], path=text(), forever=SWITCH),
    declare("rename_file", "Renames a file.", ["old_name", "new_name"], old_name=text(), new_name=text()),
    declare("send_note", "Sends a note.", ["person", "body"], person=text(), body=text()),
    declare("add_event", "Adds an event.", ["day"], day=text(format="date"), start=text("HH:MM"), end=text("HH:MM")),
    declare(
        "set_alarm", "Sets an alarm.", ["time"], time=text("HH:MM"), days={"type": "array", "items": text(enum=WEEK)}
    ),
    declare("set_timer", "Sets a timer.", ["length", "unit"], length=number(), unit=text(enum=["minutes", "hours"])),
    declare("set_heat", "Sets the heat.", ["level"], level=number(), unit=text(enum=["celsius", "fahrenheit"])),
    declare("navigate", "Navigates.", ["destination"], destination=text(), avoid_tolls=SWITCH, avoid_ferries=SWITCH),
    declare("play_song", "Plays a song.", song=text(), artist=text()),
    declare(
        "order_pizza",
        "Orders a pizza.",
        toppings={"type": "array", "items": text()},
        pay=text(enum=["cash", "card"]),
        sliced=SWITCH,
        adults=WHOLE,
        children=WHOLE,
    ),
]
TOMORROW = "2031-05-06"


def the(name, *values, **more):
    keys = next(tool for tool in TOOLS if tool["name"] == name)["parameters"]["properties"]
    return call(name, **dict(zip(keys, values, strict=False)), **more)


def reply(words, wish):
    return insisting(wish, tools=TOOLS, facts="Today is Monday, 2031-05-05.").plan(words)


@pytest.mark.parametrize(
    ("words", "wish"),
    [
        ("Add a contact, email dana@x.org, name Dana", the("add_contact", "Dana", email="dana@x.org")),
        ("Add contact Jo, email jo at mail dot org", the("add_contact", "Jo", email="jo@mail.org")),
        ("Add contact Tim, phone five five five oh one four two", the("add_contact", "Tim", "555-0142")),
        ("Add contact Tim, phone +34 612 345 678", the("add_contact", "Tim", "+34612345678")),
        ("Open example.org", the("open_page", "https://example.org")),
        ("Rename a.txt to A.txt", the("rename_file", "a.txt", "A.txt")),
        ("Delete a.txt and keep b.txt", the("delete_file", "a.txt")),
        ("Send Ann a note hello using my phone", the("send_note", "Ann", "hello")),
        ("Add an event tomorrow from 2 to 3pm", the("add_event", TOMORROW, "14:00", "15:00")),
        ("Alarm tonight at 1am", the("set_alarm", "01:00")),
        ("Alarm for 11 at night", the("set_alarm", "23:00")),
        ("Alarm for 7", the("set_alarm", "07:00")),
        ("Alarm at ７:３０", the("set_alarm", "07:30")),
        ("Alarm for 7am on weekdays", the("set_alarm", "07:00", WEEK[:5])),
        ("Alarm for 7am Mon to Wed", the("set_alarm", "07:00", WEEK[:3])),
        ("Timer for an hour and a half", the("set_timer", 90, "minutes")),
        ("Timer for 2 hrs", the("set_timer", 2, "hours")),
        ("Heat to 70°F", the("set_heat", 70, "fahrenheit")),
        ("Navigate to Smith and Sons", the("navigate", "Smith & Sons")),
        ("Navigate to Bern, no tolls", the("navigate", "Bern", True)),
        ("Play Never Let Me Go by Ana Ruiz", the("play_song", "Never Let Me Go", "Ana Ruiz")),
    ],
)
def test_a_right_call_is_left_as_it_is(words, wish):
    assert made(reply(words, wish)) == [(wish.name, wish.arguments)]


@pytest.mark.parametrize(
    ("words", "wish", "change"),
    [
        ("Add Imre as a contact, phone 555-0142", the("add_contact", "Imre"), {"phone": "555-0142"}),
        ("Add Imre as a contact, phone 555-0142", the("add_contact", "Imre", "0142"), {"phone": "555-0142"}),
        ("Add Imre as a contact, customer 55501420", the("add_contact", "Imre"), {}),
        ("Add contact Jo, a.lee@x.org", the("add_contact", "Jo", email="lee@x.org"), {"email": "a.lee@x.org"}),
        ("Delete /home/me/old.log", the("delete_file", "/home/me"), {"path": "/home/me/old.log"}),
        ("Delete ./build", the("delete_file", "/build"), {"path": "./build"}),
        ("Send Ann a note saying pay 1.50", the("send_note", "Ann", "pay 150"), {"body": "pay 1.50"}),
        ("Alarm for 6:30 pm", the("set_alarm", "6:30"), {"time": "18:30"}),
        ("Alarm daily at 7am but not Sunday", the("set_alarm", "07:00", WEEK), {"days": WEEK[:6]}),
        ("Navigate to Bern, avoid tolls", the("navigate", "Bern", True, True), {"avoid_ferries": None}),
        ("Pizza with ham no onions", the("order_pizza", ["ham", "onions", "egg"]), {"toppings": ["ham"]}),
        ("Pizza with egg, without ham or kale", the("order_pizza", ["egg", "kale"]), {"toppings": ["egg"]}),
        ("Order a pizza, cashless", the("order_pizza", pay="cash"), {"pay": None}),
        ("Pizza for 2 adults and 1 child", the("order_pizza", adults=1, children=2), {"adults": 2, "children": 1}),
    ],
)
def test_a_slip_is_put_right_from_the_words(words, wish, change):
    meant = {key: value for key, value in (wish.arguments | change).items() if value is not None}
    assert made(reply(words, wish)) == [(wish.name, meant)]


@pytest.mark.parametrize(
    ("words", "wish"),
    [
        ("Cancel my pizza", the("order_pizza")),
        ("Keep a.txt and delete b.txt", the("delete_file", "a.txt")),
        ("Rename a.txt to b.txt", the("rename_file", "b.txt", "a.txt")),
        ("Send Ann's brother a note saying hi", the("send_note", "Ann", "hi")),
        ("Alarm for 7am, no wait, 8am", the("set_alarm", "07:00")),
        ("Set 2 alarms", the("set_alarm", "02:00")),
        ("Alarm at ٤:٣٠ pm", the("set_alarm", "12:00")),
        ("Set the heat down 2 degrees", the("set_heat", -2)),
        ("Navigate to Bern without tolls", the("navigate", "Bern", False)),
        ("Navigate to the shop on Elm", the("navigate", "Old Navy")),
        ("ﷺ not ﷺ x", the("order_pizza", ["ﷺ"])),
    ],
)
def test_a_wrong_call_is_held(words, wish):
    assert reply(words, wish).calls == ()


def test_a_time_that_the_model_left_out_is_asked_for():
    chat = insisting(the("add_event", TOMORROW), tools=TOOLS, facts="Today is 2031-05-05.").chat()
    assert chat.send("Add an event tomorrow at 3pm").kind == "ask"
    assert made(chat.send("3pm")) == [("add_event", {"day": TOMORROW, "start": "15:00"})]


def test_a_number_after_its_noun_asks_for_no_repeat():
    tools = [declare("print_file", "Prints a file.", ["file"], file=text())]
    wish = [call("print_file", file="cv.pdf")] * 2
    assert len(insisting(wish, tools=tools).plan("Print page 2 of cv.pdf").calls) < 2


@pytest.mark.parametrize(
    ("words", "wishes", "count"),
    [
        ("Alarm at 7", [the("set_alarm", "07:00"), the("set_alarm", "19:00")], 1),
        ("Alarms at 7am and 7pm", [the("set_alarm", "07:00"), the("set_alarm", "19:00")], 2),
        ("Timer for 2 hours", [the("set_timer", 2, "hours"), the("set_timer", 120, "minutes")], 1),
        ("Add events tomorrow and on Friday", [the("add_event", TOMORROW), the("add_event", "2031-05-09")], 2),
        ("Order a pizza with 2 dips", [the("order_pizza")] * 2, 1),
        ("Order a ham pizza, then thank Dad again", [the("order_pizza", ["ham"])] * 2, 1),
    ],
)
def test_words_ask_for_a_call_once_however_it_is_spelled(words, wishes, count):
    assert len(reply(words, wishes).calls) == count
