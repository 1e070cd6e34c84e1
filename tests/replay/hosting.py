"""One call of a Run, hosted in the same way when it is recorded and when it is replayed."""

import asyncio

from claude_tmux.errors import ClaudeTmuxError
from claude_tmux.runner.call import call
from claude_tmux.runner.run import Run


async def host(config, start_driver, client, incoming):
    """Returns the error that the call ended with, if any."""
    try:
        run = await Run(config, start_driver).start()
        try:
            run.serve(config, client)
            await call(run, incoming, is_only=True)
        finally:
            await run.close()
    except ClaudeTmuxError as error:
        return error
    return None


async def until_idle():
    """Wait until no other task can go on. asyncio has no public way to ask that."""
    await asyncio.sleep(0)
    while asyncio.get_running_loop()._ready:
        await asyncio.sleep(0)
