"""A link turns what Claude Code does into events, and gets a prompt to it."""

from __future__ import annotations

import binascii
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from claude_tmux.errors import InputError, UsageError
from claude_tmux.rules.events import Event

OnEvent = Callable[[Event], None]
OnFault = Callable[[BaseException], None]

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Image(NamedTuple):
    extension: str
    data: bytes


class Prompt(NamedTuple):
    text: str
    images: tuple[Image, ...] = ()
    verbatim: bool = False  # it calls no command and mentions no file, whatever it looks like

    @classmethod
    def of(cls, content: object) -> Prompt:
        """The prompt in a user message's content: a string, or text and image blocks."""
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        texts, images = [], []
        for block in blocks if isinstance(blocks, list) else [blocks]:
            match block:
                case {"type": "text", "text": str(text)}:
                    texts.append(text)
                case {"type": "image", "source": {"media_type": kind, "data": str(data)}} if (
                    kind in _IMAGE_TYPES
                ):
                    try:
                        images.append(Image(kind.removeprefix("image/"), binascii.a2b_base64(data)))
                    except ValueError as error:
                        raise UsageError(f"an image's data is not base64: {error}") from None
                case _:
                    raise UsageError(
                        f"a prompt can hold text and base64 images, but not {str(block)[:80]}"
                    )
        if not images and not "".join(texts).strip():
            raise InputError("Error: The message has no text and no image")
        return cls("\n".join(texts), tuple(images))


class Link(ABC):
    @property
    @abstractmethod
    def started(self) -> bool:
        """Whether Claude Code has got past its start-up."""

    @abstractmethod
    async def deliver(self, prompt: Prompt) -> None:
        """Get a prompt to Claude Code. All that follows comes as events."""

    @abstractmethod
    async def close(self) -> None: ...
