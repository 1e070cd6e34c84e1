"""What a Run does about a person, who is in no recording."""

import asyncio

import pytest

from claude_tmux.config import Config
from claude_tmux.errors import ProcessError, UsageError
from claude_tmux.protocol.client import Client
from claude_tmux.rules import events as ev
from claude_tmux.runner.run import Run

CALL = {"tool_name": "Write", "tool_input": {"file_path": "a"}}


class Stage(Client):
    """A Run's client and its driver. A turn of the client's is open."""

    launched = ev.Launched("session")

    def __init__(self):
        self.results, self.answers, self.status = [], {}, self

    async def open_turn(self, **fields):
        async def start(run, config):
            return self

        self.run = await Run(config := Config(**fields), start).start()
        self.run.serve(config, self)
        self.run.rules.handed_over(1)
        self.run.receive(ev.TurnStart("first"))
        return self.run

    def end_turn(self, text):
        reply = ev.Message("assistant", content=[{"type": "text", "text": text}])
        for event in (ev.Row("response", reply), ev.Hook("Stop"), ev.TurnEnd("answer")):
            self.run.receive(event)

    def emit(self, message):
        self.results += [message["result"]] if message["type"] == "result" else []

    def obey(self, order):
        if isinstance(order, ev.Answer):
            self.answers[order.id] = order.value["decision"]["behavior"]

    async def attend(self, by_a_person):
        pass

    async def release(self):
        pass


@pytest.mark.parametrize("quits", [False, True])
def test_only_the_last_result_of_a_take_over_reaches_the_client(quits):
    async def main(stage):
        run = await stage.open_turn()
        await run.take_over()
        stage.end_turn("One.")
        run.receive(ev.Row("prompt", ev.Message("user"), is_typed=True))
        run.receive(ev.TurnStart("second"))
        stage.end_turn("Two.")
        assert (stage.results, run.state) == ([], "taken")
        if quits:
            run.receive(ev.Ending("prompt_input_exit"))
            run.fail(ProcessError("it has exited"))
        else:
            await run.hand_back()
        assert (stage.results, run.failure) == (["Two."], None)

    asyncio.run(main(Stage()))


def test_handing_back_denies_what_nobody_is_left_to_answer():
    async def main(stage):
        run = await stage.open_turn()
        await run.take_over()
        for number in (1, 2):
            run.receive(ev.Hook("PermissionRequest", CALL, id=number))
        run.answer(["allow"])
        await run.hand_back()
        assert stage.answers == {1: "allow", 2: "deny"}
        with pytest.raises(UsageError, match="not waiting"):
            run.answer(["allow"])

    asyncio.run(main(Stage()))


def test_a_kept_run_asks_its_person():
    async def main(stage):
        run = await stage.open_turn(max_turns=1)
        stage.end_turn("One.")
        await run.keep()
        assert (run.state, run.config.max_turns) == ("kept", 0)
        run.receive(ev.Hook("PermissionRequest", CALL, id=1))
        assert (run.state, stage.answers) == ("waiting", {})

    asyncio.run(main(Stage()))
