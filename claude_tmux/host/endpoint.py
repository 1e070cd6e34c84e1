"""A run's own socket, where the user's other programs reach it. `supervise.py` is their end.

After the greeting of `wire.py` comes one request, and the reply "ok" or "error".

    journal   the latest call's header and entries follow, as JSON lines: so far, or to its exit
    end       hang up once the call is over
    show      give the run a tmux session
    send      a prompt
    answer    the words, and the question's id
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from typing import TYPE_CHECKING, Any

from claude_tmux.claude import capabilities
from claude_tmux.codec import encode
from claude_tmux.config import replace
from claude_tmux.errors import ClaudeTmuxError, UsageError
from claude_tmux.host import security, wire
from claude_tmux.protocol.prompt import Prompt, user_message
from claude_tmux.server import Server
from claude_tmux.sockets import Listener, owner_pid
from claude_tmux.waiting import Changes, first, in_thread

if TYPE_CHECKING:
    from claude_tmux.host.hosted import HostedRun

_LAST_OUTPUT = 2  # seconds for readers, once the run has ended


class Endpoint:
    def __init__(self, run: HostedRun) -> None:
        listener = Listener(os.path.join(run.folder.path, "run"))
        self._run, self._token = run, listener.token.encode()
        run.folder.write(wire.ENDPOINT, listener.contact)
        self._server = Server(listener, self._serve, lambda _: None)  # a visitor fails no run
        self._readers: set[asyncio.StreamWriter] = set()
        self._changes = Changes()

    async def close(self) -> None:
        """A `send` goes on, since it may be what has put another run in this one's place."""
        await self._server.stop_listening()
        if self._readers:
            await first(self._changes.until(lambda: not self._readers), asyncio.sleep(_LAST_OUTPUT))
        for reader in self._readers:
            reader.transport.abort()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            await wire.admit(reader, self._token)
            writer.write(self._token[wire.HALF :] + wire.WELCOME)
            kind, value = await wire.read(reader)
            self._readers |= set() if kind == "send" else {writer}
            connection, acts = writer.get_extra_info("socket"), kind in ("send", "answer")
            run_id = self._run.folder.name
            await in_thread(lambda: security.check(owner_pid(connection), run_id, acts))
            await first(self._do(kind, value, writer), reader.read())
        except ClaudeTmuxError as error:
            writer.write(wire.frame("error", wire.pack_error(error)))
        finally:
            with contextlib.suppress(ConnectionError):
                writer.transport.set_write_buffer_limits(0)
                await writer.drain()
            self._readers.discard(writer)
            self._changes.notify()

    async def _do(self, kind: str, value: Any, writer: asyncio.StreamWriter) -> Any:
        run, journal = self._run, self._run.journal
        if kind == "show":
            await run.show()
        elif not journal:
            raise UsageError("it is a spare, which has had no call yet")
        elif kind == "send":
            await send(run, value)
        elif kind == "answer":
            run.answer(*value)
        writer.write(wire.frame("ok", None))
        if journal and kind == "end":
            await run.changes.until(lambda: journal.is_over)
        elif journal and kind == "journal":
            writer.write(encode(await run.header()) + b"\n")
            async for piece in journal.pieces(follows=value):
                writer.write(piece)
                await writer.drain()


async def send(run: HostedRun, text: str) -> None:
    """Give a run one more prompt, in whichever way its state allows."""
    Prompt.of(message := user_message(text))

    def is_ready() -> object:
        has_begun = run.prompted or run.config.streams_input
        return (run.inbox and has_begun) or run.is_kept or (run.journal and run.journal.is_over)

    await run.changes.until(is_ready)
    config = run.config
    needed = capabilities.HOOKS if run.inbox else capabilities.PLUGIN
    if needed in run.driver.lacks and (run.inbox or run.is_kept):
        raise capabilities.refusal("a second prompt", run.driver.lacks, needed)
    if run.inbox:
        run.inbox(message)
    elif run.failure or not (run.is_kept or config.warm):
        raise UsageError(f"the run has ended: go on with --resume {run.session_id}")
    elif run.is_kept:
        run.steer(message)
        run.changes.notify()
    elif config.hooks or config.prompt_tool == "stdio" or run.driver.launch.bridge:
        raise UsageError("the run needs the callbacks of its caller, which has gone")
    else:  # a warm call like any other, for which all is checked again
        from claude_tmux.host.supervise import detach

        former_ids = tuple(dict.fromkeys((*config.former_ids, run.folder.name)))
        again = replace(config, began=time.time(), former_ids=former_ids, trace=False)
        again = replace(again, resume=run.session_id, session_id="", fork_session=False)
        again = replace(again, continue_conversation=False, input_format="text", detach=True)
        await in_thread(lambda: detach(again, text, lambda _: None))
