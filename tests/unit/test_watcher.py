import asyncio

import psutil
from support.marks import posix

from claude_tmux.claude.watcher import Watcher


@posix
def test_watchers_that_end_at_once_leave_no_descriptors(tmp_path):
    async def descriptors_after(count):
        for _ in range(count):
            with Watcher() as watcher:
                watcher.watch(str(tmp_path))
        return psutil.Process().num_fds()

    assert asyncio.run(descriptors_after(1)) >= asyncio.run(descriptors_after(200))


def test_a_watcher_outlives_another_on_the_same_folder(tmp_path):
    async def hears():
        with Watcher() as staying:
            staying.watch(str(tmp_path))
            await staying.changed()
            with Watcher() as leaving:
                leaving.watch(str(tmp_path))
            (tmp_path / "new").touch()
            await staying.changed()
            return True

    assert asyncio.run(asyncio.wait_for(hears(), 10))
