"""A prompt, and the user message that carries it."""

from __future__ import annotations

import binascii
import re
from typing import NamedTuple

from claude_tmux.codec import Json
from claude_tmux.errors import InputError, UsageError

# A message of our own. It ends a call as the end of input would, but the client still answers.
END_OF_PROMPTS: Json = {"type": "end_of_prompts"}

# This finds whatever might be an `@file` mention, and leaves the decision to Claude Code.
_MENTION = re.compile(r'@(?<![A-Za-z0-9@]@)(?=@*[^\s@])(?:"[^"]{0,4096}")?\S{0,4096}')
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Image(NamedTuple):
    extension: str
    data: bytes


class Prompt(NamedTuple):
    text: str
    images: tuple[Image, ...] = ()
    documents: tuple[bytes, ...] = ()  # PDFs
    verbatim: bool = False  # it calls no command and mentions no file, whatever it looks like

    @property
    def may_be_command(self) -> bool:
        return self.text.startswith("/") and not (self.images or self.documents or self.verbatim)

    @property
    def mentions(self) -> list[str]:
        """Each with the character before it."""
        found = () if self.verbatim else _MENTION.finditer(self.text)
        return list(dict.fromkeys(self.text[max(0, m.start() - 1) : m.end()] for m in found))

    @property
    def is_plain(self) -> bool:
        """Whether it is only text, and so needs nothing of Claude Code's prompt box."""
        return not (self.images or self.documents or self.may_be_command or self.mentions)

    @classmethod
    def of(cls, message: Json) -> Prompt:
        """The prompt in a user message: a string, or blocks of text, images and PDFs."""
        content = message["message"]["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        texts, images, documents = [], [], []
        for block in blocks if isinstance(blocks, list) else [blocks]:
            match block:
                case {"type": "text", "text": str(text)}:
                    texts.append(text)
                case {"type": "image", "source": {"media_type": kind, "data": str(data)}} if (
                    kind in _IMAGE_TYPES
                ):
                    images.append(Image(kind.removeprefix("image/"), _bytes(data, "an image")))
                case {
                    "type": "document",
                    "source": {"media_type": "application/pdf", "data": str(data)},
                }:
                    documents.append(_bytes(data, "a document"))
                case {"type": "document", "source": {"type": "text", "data": str(text)}}:
                    texts.append(text)
                case _:
                    raise UsageError(
                        f"a prompt can hold text, base64 images and PDFs, but not {str(block)[:80]}"
                    )
        if not (images or documents or "".join(texts).strip()):
            raise InputError("Error: The message has no text and no image")
        text = "\n".join(texts) or ("." if documents else "")
        return cls(text, tuple(images), tuple(documents), bool(message.get("client_composed")))


def _bytes(data: str, what: str) -> bytes:
    try:
        return binascii.a2b_base64(data)
    except ValueError as error:
        raise UsageError(f"{what}'s data is not base64: {error}") from None


def user_message(content: str | list[Json]) -> Json:
    return {"type": "user", "message": {"role": "user", "content": content}}
