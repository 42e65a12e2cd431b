import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from scripted import Scripted, call

from edgecall import Agent, Cancelled, Error, Result, to_thread, tool


def test_a_timeout_is_an_unknown_outcome_and_ends_the_turn(home):
    release = threading.Event()
    stuck = tool(lambda: release.wait(60), name="open_gate", timeout=0.01)
    chat = Agent(Scripted([call("open_gate"), call("roll", sides=6)]), [stuck, home.roll], guards=False).chat()
    reply = chat.send("Gate and die")
    release.set()
    assert reply.text == "I tried to open gate, but I do not know whether it worked. I did not roll (sides: 6)."
    assert ([each.outcome for each in reply.results], len(reply.calls), home.done) == (["unknown"], 1, [])
    assert "Outcome unknown" in chat.messages[2].content["error"]


def test_a_tool_runs_in_the_callers_thread_unless_it_has_a_timeout():
    for timeout, same in ((None, True), (60, False)):
        where = tool(lambda: threading.get_ident(), name="where", timeout=timeout, reply="Here.")
        assert (Agent(Scripted(call("where")), [where]).run("Go").results[0].value == threading.get_ident()) is same


def test_async_tools_work_from_plain_code_on_one_loop():
    async def where():
        await asyncio.sleep(0)
        return id(asyncio.get_running_loop())

    async def fail():
        raise TimeoutError("its own")

    agent = Agent(Scripted(*[[call("where"), call("fail")], "Done."] * 2), [where, fail])
    first, second = agent.run("Go").results, agent.run("Go").results
    assert first[0].value == second[0].value
    assert (first[1].outcome, first[1].error) == ("failed", "TimeoutError: its own")


def test_an_async_tool_is_stopped_at_its_timeout():
    stopped = threading.Event()

    async def slow():
        try:
            await asyncio.sleep(600)
        finally:
            stopped.set()

    assert Agent(Scripted(call("slow")), [tool(slow, timeout=0.3)]).run("Go").results[0].outcome == "unknown"
    assert stopped.wait(60)


def test_cancelling_before_any_call_raises_and_frees_the_model(home):
    cancel, model = threading.Event(), Scripted("A long answer, of many tokens.", "Another one.")
    with pytest.raises(Cancelled):
        Agent(model).run("Go", cancel=cancel, on_event=lambda event: cancel.set())
    with pytest.raises(ZeroDivisionError) as kept:
        Agent(model).run("Go", on_event=lambda event: 1 / 0)
    assert kept.traceback
    assert not model.lock.locked()


def test_cancelling_between_calls_keeps_those_that_ran(home):
    cancel = threading.Event()
    chat = Agent(Scripted([call("roll", sides=6), call("unlock", door="front")]), home.tools, guards=False).chat()
    reply = chat.send("Go", cancel=cancel, on_event=lambda event: isinstance(event, Result) and cancel.set())
    assert isinstance(reply.error, Cancelled)
    assert (home.done, [each.name for each in reply.calls]) == ([("roll", 6)], ["roll"])
    assert chat.messages[1].calls == reply.calls


def test_threads_share_an_agent_without_seeing_each_other():
    def double(n: int):
        return 2 * n

    def wish(prompt):
        (number,) = re.findall(r"Double (\d+)", prompt)
        return call("double", n=int(number))

    agent = Agent(Scripted(wish, repeat=True), [tool(double, reply="{result}")])
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: agent.run(f"Double {n}").text, range(100))) == [str(2 * n) for n in range(100)]


def test_a_chat_takes_one_request_at_a_time():
    chat = Agent(Scripted("Hello.")).chat()
    with pytest.raises(Error, match="still working"):
        chat.send("Hi", on_event=lambda event: chat.send("Again"))


def test_from_asyncio_tools_and_events_run_on_the_callers_loop():
    async def where():
        return id(asyncio.get_running_loop())

    async def main():
        loops = set()
        agent = Agent(Scripted(call("where"), "Here."), [where])
        reply = await to_thread(agent.run, "Go", on_event=lambda event: loops.add(id(asyncio.get_running_loop())))
        assert loops == {reply.results[0].value} == {id(asyncio.get_running_loop())}

    asyncio.run(main())


def test_cancelling_the_task_cancels_the_request_and_the_chat_knows():
    async def main():
        started = asyncio.Event()

        async def slow():
            started.set()
            await asyncio.sleep(600)

        chat = Agent(Scripted(call("slow")), [slow]).chat()
        task = asyncio.create_task(to_thread(chat.send, "Go"))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert "Outcome unknown" in chat.messages[2].content["error"]

    asyncio.run(main())
