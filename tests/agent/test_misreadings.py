"""The guards never turn the user's words into something else, and read units, exceptions and corrections."""

import pytest
from asked import declare, insisting, made, number, text
from scripted import Prefers, Scripted, call

from edgecall import Agent

WHOLE = {"type": "integer"}
ACCOUNT = text(enum=["checking", "savings"])
TOOLS = [
    declare("pay", "Pays someone.", ["payee", "amount"], payee=text(), amount=number("In dollars.")),
    declare("charge", "Charges a card.", ["cents"], cents=WHOLE),
    declare("move_funds", "Moves funds.", ["source", "target"], source=ACCOUNT, target=ACCOUNT),
    declare("start_timer", "Starts a timer.", hours=WHOLE, minutes=WHOLE),
    declare("set_alarm", "Sets an alarm.", ["hour", "minute"], hour=WHOLE, minute=WHOLE),
    declare("set_oven", "Sets the oven.", ["heat"], heat=number("In Celsius.")),
    declare("set_wifi", "Switches the wifi.", enabled={"type": "boolean", "default": True}),
    declare("book_visit", "Books a visit.", ["start"], start=text(format="date-time")),
    declare("send_note", "Sends a note.", ["person", "body"], person=text(), body=text()),
    declare("unlock_door", "Unlocks a door.", ["door"], door=text()),
    declare("open_locker", "Opens a compartment.", ["code"], code=text()),
    declare(
        "get_ticket",
        "Gets a ticket.",
        day=text(format="date"),
        time=text("As HH:MM."),
        days=WHOLE,
        length=WHOLE,
        unit=text(enum=["weeks", "years"]),
        genre=text(enum=["music", "pricey"]),
        trip_cover={"type": "boolean"},
        family=text("Whether it is for children.", enum=["True", "False"]),
        stars=text(enum=["3", "4"]),
        city=text(),
        screen=text("May be 'IMAX' too."),
    ),
    declare(
        "order_burger",
        "Orders a burger.",
        ["kind"],
        kind=text(enum=["beef", "bean"]),
        quantity=WHOLE,
        extras={"type": "array", "items": text(enum=["kale", "egg"])},
        cheese={"type": "boolean"},
        size=text(enum=["small", "large"], default="small"),
    ),
]
TOOLS[3]["parameters"]["anyOf"] = [{"required": ["hours"]}, {"required": ["minutes"]}]
DOOR = call("unlock_door", door="front")


def pay(amount, payee="Sam"):
    return call("pay", payee=payee, amount=amount)


def burger(kind="beef", **more):
    return call("order_burger", kind=kind, **more)


def ticket(**arguments):
    return call("get_ticket", **arguments)


def last_reply(turns, wish):
    chat = insisting(wish, tools=TOOLS, facts="Today is 2031-05-05.").chat()
    *questions, last = map(chat.send, turns.split("|"))
    assert [each.kind for each in questions] == ["ask"] * len(questions)
    return last


@pytest.mark.parametrize(
    ("turns", "wish", "meant"),
    [
        ("Timer for 5 minutes", call("start_timer", hours=5), call("start_timer", minutes=5)),
        ("Timer for 1 hour and 30 minutes", call("start_timer", hours=1, minutes=30), None),
        ("Start a timer|5 minutes", call("start_timer"), call("start_timer", minutes=5)),
        ("Alarm for 7:30 pm", call("set_alarm", hour=19, minute=30), None),
        ("Book a visit|tomorrow at 3 pm", call("book_visit"), call("book_visit", start="2031-05-06T15:00:00")),
        ("Book a visit tomorrow at 3 pm", call("book_visit"), call("book_visit", start="2031-05-06T15:00:00")),
        ("Beef burger with kale", burger(extras=["kale", "egg"]), burger(extras=["kale"])),
        ("Pay Sam 50 cents", pay(50), pay(0.5)),
        ("Pay Sam $.50", pay(0.5), None),
        ("Pay Sam 12 dollars and 50 cents", pay(12.5), None),
        ("Pay Sam 2 thousand", pay(2000), None),
        ("Charge $12.50", call("charge", cents=1250), None),
        ("Pay Sam 20, sorry, 30", pay(20), pay(30)),
        ("Pay Sam twelve fifty", pay(12.5), None),
        ("Oven to one eighty five", call("set_oven", heat=185), None),
        ("Change the oven from 180 to 200", call("set_oven", heat=200), None),
        ("Pay Sam 20 once more", pay(20), None),
        ("We're hungry and we'd like a beef burger", burger(), None),
        ("Sam's bill is due tomorrow, pay Sam 20", pay(20), None),
        ("Unlock the compartment, code b nine four", call("open_locker", code="B94"), None),
        ("Pay Sam the 20 that is due", [pay(20)] * 2, pay(20)),
        ("Unlock the second front door", [DOOR] * 2, call("unlock_door", door="second front")),
        ("A beef burger, and make it large", [burger(size="large"), burger()], burger(size="large")),
        ("Pay Dana's bill of 20", pay(20, "Dana"), None),
        ("Get a ticket on 3 June 2031 at 7 pm", ticket(day="2031-06-03", time="19:00"), None),
        ("Get a ticket on 2031.6.3 for 2 days", ticket(day="2031-06-03", days=2), None),
        ("Get a ticket, a musical one", ticket(genre="music"), None),
        ("Get a ticket, not too pricey", ticket(genre="music"), ticket()),
        ("Get a ticket without trip cover", ticket(trip_cover=False), None),
        ("Get a ticket that suits children", ticket(family="True"), None),
        ("Get a three star ticket", ticket(stars="3"), None),
        ("Get a ticket in NYC", ticket(city="New York City"), None),
        ("Get a ticket, IMAX", ticket(screen="IMAX"), None),
        ("Oven to 18 below", call("set_oven", heat=-18), None),
        ("Unlock the barn doors", call("unlock_door", door="barn door"), None),
        ("Get a ticket for 3 weeks", ticket(length=3, unit="weeks"), None),
        ("Pay Dana 20", pay(20, "Dan"), pay(20, "Dana")),
        ("Pay Sam 20 again", [pay(20)] * 2, pay(20)),
        ("Pay Sam 20 dollars for 2 tickets", [pay(20)] * 2, pay(20)),
        ("Beef burger without cheese", burger(cheese=False), None),
        ("Large beef burger", burger(size="small"), burger(size="large")),
        (
            "Move funds to checking from savings",
            call("move_funds", source="checking", target="savings"),
            call("move_funds", source="savings", target="checking"),
        ),
    ],
)
def test_the_call_is_the_one_that_was_meant(turns, wish, meant):
    meant = meant or wish
    assert made(last_reply(turns, wish)) == [(meant.name, meant.arguments)]


@pytest.mark.parametrize(
    ("turns", "wish"),
    [
        ("The oven is at 220, turn it down", call("set_oven", heat=200)),
        ("Turn the oven down by 10", call("set_oven", heat=170)),
        ("Make the oven 10 degrees hotter", call("set_oven", heat=10)),
        ("Oven to 350°F", call("set_oven", heat=177)),
        ("Alarm in 2 hours", call("set_alarm", hour=16, minute=0)),
        ("Oven to one eighty five", call("set_oven", heat=200)),
        ("Open the locker, code four eight one six", call("open_locker", code="481")),
        ("Get a ticket without trip cover", ticket(trip_cover=True)),
        ("Pay Sam for invoice 4471", pay(100)),
        ("Pay Sam half of 80", pay(40)),
        ("Pay Sam $1.5m", pay(1_500_000)),
        ("Pay 20 to Sam, I mean Tom", pay(20)),
        ("I won't pay Sam 20", pay(20)),
        ("Should I pay Sam 20?", pay(20)),
        ("Pay Sam 20 on Monday", pay(20)),
        ("Beef burger with no cheese", burger(cheese=True)),
        ("A burger, anything but beef", burger("bean")),
        ("Turn off the wifi", call("set_wifi")),
        ("Unlock the front door after I leave", DOOR),
        ("Tell me if the front door is unlocked", DOOR),
        ("Send Ana a note saying unlock the front door", DOOR),
        ("Unlock the door|keep it locked", DOOR),
        ("Book a visit|sometime next week", call("book_visit")),
        ("Pay Sam|give me 2 minutes", pay(5)),
        ("Pay Sam|20 to Tom instead", pay(5)),
        ("Pay Sam|20, actually never mind", pay(5)),
        ("Pay Sam|20 if he asks", pay(5)),
        ("Pay 20|nobody", pay(20)),
        ("Pay 20|Ann or Tom", pay(20)),
        ("Send Ana a note|no, send Bob a note", call("send_note", person="Ana", body="Hi")),
    ],
)
def test_nothing_runs_that_was_not_meant(turns, wish):
    assert last_reply(turns, wish).calls == ()


def test_the_halves_of_two_calls_are_not_one_call():
    halves = [call("pay", payee="Sam"), pay(20, "nobody else")]
    assert last_reply("Pay Sam the rest, nobody else gets 20", halves).calls == ()
    notes = [call("send_note", person=name, body="hi") for name in ("sam", "tom", "ann")]
    assert last_reply("Send the note 'hi' to sam, tom and ann", notes).kind == "ask"


def test_a_count_is_not_both_a_quantity_and_a_repeat():
    calls = last_reply("Two beef burgers", [burger()] * 2).calls
    assert sum(each.arguments.get("quantity", 1) for each in calls) == 2


@pytest.mark.parametrize(("what", "paid"), [("that much", 1), ("half of it", 0), ("the amount I owe him", 0)])
def test_a_result_is_passed_on_only_as_itself(what, paid):
    tools = [declare("get_balance", "Gets the balance."), TOOLS[0]]
    chat = Agent(Scripted(call("get_balance"), Prefers(pay(840), "No."), repeat=True), tools).chat()
    reply = chat.send(f"Check my balance and pay Sam {what}")
    calls = chat.resume([{"balance": 840}]).calls if reply.awaiting else ()
    assert len(calls) == paid


def test_a_name_from_the_last_turn_does_not_repeat_its_call():
    chat = insisting(pay(20), tools=TOOLS[:1]).chat()
    assert [len(chat.send(words).calls) for words in ("Pay Sam 20", "Tell Sam that")] == [1, 0]
